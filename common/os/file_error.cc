#include "common/os/file_error.h"

#include <unistd.h>

#include <algorithm>
#include <system_error>

namespace weir {
namespace {

std::string remedy_for_absence(const std::filesystem::path& path) {
  if (has_tilde(path)) return "only a shell expands ~, so write the whole path";
  std::error_code ignored;
  const std::filesystem::path folder = std::filesystem::absolute(path, ignored).parent_path();
  if (std::filesystem::is_directory(folder, ignored))
    return fmt::format("give the name of a file in {}, or another path", folder.string());
  return fmt::format("make the folder {}, or give another path", folder.string());
}

std::string remedy_for(const std::filesystem::path& path, int number) {
  switch (number) {
    case ENOENT:
      return "; " + remedy_for_absence(path);
    case EISDIR:
      return "; give the path of a file";
    case ENOTDIR:
    case EEXIST:
      return "; a file is where a folder should be, so give another path";
    case EACCES:
    case EROFS:
      return "; check the permissions of it and its folders, or give another path";
    case ENOSPC:
    case EDQUOT:
      return "; free some space, or give another path";
    default:
      return {};
  }
}

}  // namespace

bool has_tilde(const std::filesystem::path& path) { return std::ranges::count(path, "~") > 0; }

void throw_access_denied(const std::filesystem::path& path) {
  throw AccessDenied(
      "user {} has no permission to use {}; run as the user who started the fabric, or have its "
      "nodes started under a group of yours with umask 007. For jobs alone, a tenant's `users` in "
      "the fabric file will do",
      ::geteuid(), path.string());
}

void throw_file_error(std::string_view verb, const std::filesystem::path& path, int number) {
  throw Error("cannot {} {}: {}{}", verb, path.string(), std::generic_category().message(number),
              remedy_for(path, number));
}

}  // namespace weir
