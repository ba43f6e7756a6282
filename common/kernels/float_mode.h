// An application may have set its thread to flush subnormal floats to zero, to round another way,
// or to trap. A sum that runs on that thread must not depend on it.
#pragma once

#include <cfenv>

namespace weir {

class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    ::fegetmode(&callers_);
    ::fesetmode(FE_DFL_MODE);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() { ::fesetmode(&callers_); }

 private:
  femode_t callers_{};
};

}  // namespace weir
