// libweir-mpi's messages. Any thread.
#pragma once

#include <cstdio>
#include <string>

namespace weir::mpi {

// One write for each line, so that the output of different ranks does not interleave.
inline void print_line(const std::string& text) {
  static_cast<void>(std::fputs(("weir-mpi: " + text + "\n").c_str(), stderr));
}

}  // namespace weir::mpi
