// How libweir-mpi fails and warns. Any thread.
#pragma once

#include <mpi.h>

#include "common/base/error.h"
#include "host/mpi/print.h"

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

// Runs `body`, which returns an MPI error code, and turns a failure of Weir's into one. A code
// cannot carry the cause, and the default handler aborts, so the cause is printed first.
int guarded(std::string_view function, MPI_Comm comm, const auto& body) {
  const auto raise = [&](int code, const char* cause) {
    print_line(fmt::format("{} failed: {}", function, cause));
    PMPI_Comm_call_errhandler(comm, code);
    return code;
  };
  try {
    return body();
  } catch (const MpiFailed& failure) {
    return failure.code;
  } catch (const CallError& error) {
    return raise(error.code(), error.what());
  } catch (const std::bad_alloc& error) {
    // Anything else was thrown by the program's own error handler or op, and is the program's.
    return raise(MPI_ERR_NO_MEM, error.what());
  }
}

}  // namespace weir::mpi
