// Reading a frame's class, and marking it with ECN (RFC 3168).
#pragma once

#include "common/base/random.h"
#include "common/wire/ethernet.h"
#include "common/wire/traffic_class.h"

namespace weir {

// Classifies a frame by its DSCP. Only the headers up to IP need be present.
TrafficClass classify(ConstBytes frame, FlowControl setting);

// Sets ECN CE (RFC 3168) as RED does: the probability rises with the queue's length, and reaches 1
// before the queue would drop or pause.
class EcnMarker {
 public:
  EcnMarker(uint64_t buffer_bytes, uint64_t seed)
      : least_(buffer_bytes / 32), most_(buffer_bytes / 4), random_(seed) {}

  // Returns whether it marked the frame.
  bool maybe_mark(Bytes frame, uint64_t queued_bytes);

 private:
  uint64_t least_;
  uint64_t most_;
  Random random_;
};

}  // namespace weir
