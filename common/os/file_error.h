// Errors about paths that users gave.
#pragma once

#include <cerrno>
#include <filesystem>
#include <string_view>

#include "common/base/error.h"

namespace weir {

// A fabric's folder or socket exists, but this user has no permission to use it.
class AccessDenied : public Error {
 public:
  using Error::Error;
};

[[noreturn]] void throw_access_denied(const std::filesystem::path& path);

// Whether the path has a `~` component, which only a shell would have expanded.
bool has_tilde(const std::filesystem::path& path);

// "cannot <verb> <path>: <what errno says>; <remedy>"
[[noreturn]] void throw_file_error(std::string_view verb, const std::filesystem::path& path,
                                   int number = errno);

}  // namespace weir
