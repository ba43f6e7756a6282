// The launcher's own messages, which go to stderr so that the ranks have stdout to themselves.
#pragma once

#include <cstdio>
#include <string>

namespace weir {

// Never throws: a closed terminal must not cut the clean-up short.
inline void say(const std::string& message) {
  static_cast<void>(std::fputs(("weir: " + message + "\n").c_str(), stderr));
}

}  // namespace weir
