// What a rank's host stage and its messages need from outside: libweir provides it, and so does
// the simulator.
#pragma once

#include "common/wire/control.h"
#include "host/call/shared_call.h"

namespace weir {

// A rank tells its agent that a call cannot finish. The agent then fails the job.
struct Alarm {
  enum Kind : uint8_t {
    kDispute,  // the host's ranks called `failure.first_collective` differently
    kTimeout,  // that collective has timed out
    kMessage,  // a message has failed, with `failure`'s cause and text
  };
  Kind kind = kDispute;
  Failure failure;
};

class StageDriver {
 public:
  virtual ~StageDriver() = default;

  // The address of bytes in another rank's shared heap, or null until that is mapped here. It stays
  // valid until the caller's `advance` returns.
  virtual uint8_t* borrow(Rank lender, RegionOffset location, uint64_t bytes) = 0;
  virtual bool has_left(Rank rank) const = 0;
  virtual void raise(const Alarm& alarm) = 0;
};

}  // namespace weir
