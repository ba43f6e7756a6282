// How libweir-mpi fails and warns. Any thread.
#pragma once

#include <mpi.h>

#include <cstdio>
#include <string>

#include "common/base/error.h"

namespace weir::mpi {

// A call into MPI failed, and MPI has already run the error handler.
struct MpiFailed {
  int code;
};

inline void require(int code) {
  if (code != MPI_SUCCESS) throw MpiFailed{code};
}

// A failure in Weir, for which MPI's error handler has not run yet.
class CallError : public Error {
 public:
  CallError(int code, std::string_view text) : Error("{}", text), code_(code) {}
  int code() const { return code_; }

 private:
  int code_;
};

// One write for each line, so that the output of different ranks does not interleave.
inline void print_line(const std::string& text) {
  static_cast<void>(std::fputs(("weir-mpi: " + text + "\n").c_str(), stderr));
}

}  // namespace weir::mpi
