// Reading a frame's class, and marking it with ECN (RFC 3168).
#pragma once

#include "common/base/random.h"
#include "common/wire/ethernet.h"
#include "common/wire/traffic_class.h"

namespace weir {

// By its DSCP. The frame may be cut short after its IP header.
TrafficClass classify(ConstBytes frame, FlowControl setting);

// Marks more often the longer a queue is, and always before it would drop or pause.
class Marker {
 public:
  Marker(uint64_t buffer_bytes, uint64_t seed)
      : least_(buffer_bytes / 32), most_(buffer_bytes / 4), random_(seed) {}

  // Returns whether it marked the frame.
  bool consider(Bytes frame, uint64_t queued_bytes);

 private:
  uint64_t least_;
  uint64_t most_;
  Random random_;
};

}  // namespace weir
