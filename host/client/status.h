// Errors inside the library, which its C functions turn into a status and a text.
#pragma once

#include "common/base/error.h"
#include "host/client/weir.h"

namespace weir {

// Any other exception is WEIR_ERROR_SYSTEM.
class StatusError : public Error {
 public:
  template <class... Args>
  StatusError(weir_status status, fmt::format_string<Args...> format, Args&&... args)
      : Error(format, std::forward<Args>(args)...), status_(status) {}

  weir_status status() const { return status_; }

 private:
  weir_status status_;
};

}  // namespace weir
