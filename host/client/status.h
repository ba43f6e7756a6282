// Errors inside the library, which its C functions turn into a status and a text.
#pragma once

#include "common/base/error.h"
#include "common/wire/control.h"
#include "host/client/weir.h"

namespace weir {

constexpr weir_status status_of(Cause cause) {
  switch (cause) {
    case Cause::kPeerLeft:
    case Cause::kPeerDied:
      return WEIR_ERROR_PEER;
    case Cause::kAborted:
      return WEIR_ERROR_ABORTED;
    case Cause::kTimeout:
      return WEIR_ERROR_TIMEOUT;
    case Cause::kMismatch:
      return WEIR_ERROR_MISMATCH;
    case Cause::kRefused:
      return WEIR_ERROR_REFUSED;
    case Cause::kUnreachable:
      break;
  }
  return WEIR_ERROR_UNREACHABLE;
}

// Any other exception is WEIR_ERROR_SYSTEM.
class StatusError : public Error {
 public:
  template <class... Args>
  StatusError(weir_status status, fmt::format_string<Args...> format, Args&&... args)
      : Error(format, std::forward<Args>(args)...), status_(status) {}

  explicit StatusError(const Failure& failure)
      : Error("{}", failure.text), status_(status_of(failure.cause)), blamed_(failure.blamed) {}

  weir_status status() const { return status_; }
  const Ranks& blamed() const { return blamed_; }

 private:
  weir_status status_;
  Ranks blamed_;
};

}  // namespace weir
