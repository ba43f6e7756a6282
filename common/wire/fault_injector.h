// Loses, duplicates, reorders and corrupts the frames that arrive over one link.
#pragma once

#include <span>
#include <vector>

#include "common/base/fixed_queue.h"
#include "common/base/random.h"
#include "common/wire/engine.h"
#include "common/wire/link_model.h"

namespace weir {

// Flips one bit. It spares the Ethernet header, which only a real link's FCS protects.
void corrupt_frame(Bytes frame, Random& random);

class FaultInjector {
 public:
  FaultInjector(const Faults& faults, uint64_t seed, Buffers& buffers, Counters& counters);

  void set_faults(const Faults& faults) { faults_ = faults; }

  // Between two calls of `take`, admit at most a burst, and only while `wants_more`.
  void admit(Packet frame, Time now);
  bool wants_more() const { return ready_.empty(); }

  // Fills `frames` with those that are due, and returns their number.
  size_t take(std::span<Packet> frames, Time now);
  Time deadline() const;

 private:
  struct Held {
    Packet frame;
    uint64_t until_admitted = 0;
    Time until{};
  };

  bool draw_loss();
  void pass(Packet frame, Time now);
  void release_due(Time now);

  Faults faults_;
  Random random_;
  Buffers& buffers_;
  Counters& counters_;
  uint64_t admitted_ = 0;
  bool lost_last_ = false;
  FixedQueue<Held> held_;
  FixedQueue<Packet> ready_;
};

}  // namespace weir
