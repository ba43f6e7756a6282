// A set-up failure. Its text names the cause and, where there is one, the remedy.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace weir {

class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

}  // namespace weir
