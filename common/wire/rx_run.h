// The receive half of the fast path, which works like GRO in a TCP stack.
//
// A run is a sequence of data frames in one burst whose headers are equal, byte for byte, except
// that the PSN and the chunk number count up. Its first frame takes the general path, which parses
// it, finds its connection, checks it and applies its acks and credit. All of that holds for the
// followers too, so the connection's owner takes them in one loop, and only their ICRCs and any
// tags are checked.
//
// A run keeps no state beyond its burst. A frame that the loop leaves goes the general way,
// and leads the rest of the run.
#pragma once

#include "common/wire/endpoint.h"

namespace weir {

class RxRun {
 public:
  // The longest run at the start of a burst. It has at least one frame.
  RxRun(std::span<Packet> burst, Counters& counters, bool is_looped);

  size_t size() const { return frames_.size(); }
  Packet pop();

  // Turns `packet`, the run's latest, into the next one. False if there is none, if its ICRC is
  // wrong, or if the latest was dropped.
  bool advance(RxPacket& packet);

  // The same, but `sum` is added to the next fp32 payload in the pass that checks it. Only that
  // frame is written to, and it is dropped if its ICRC is wrong, so the sum is safe.
  bool can_add(ConstBytes sum) const {
    return !is_looped_ && !sum.empty() && sum.size() == unpadded_bytes_ - kPlainHeadBytes &&
           sum.size() % kCrcAddingStep == 0;
  }
  // Returns the new sum, or nothing. The frames must not be sealed.
  Packet advance_adding(Envelope& envelope, ConstBytes sum);

 private:
  bool can_advance() const { return !frames_.empty() && !counters_.first_drop; }
  void step(Envelope& envelope);
  void step(RxPacket& packet);

  std::span<Packet> frames_;
  Counters& counters_;
  bool is_looped_;
  uint32_t constant_crc_ = 0;  // see run_head.h
  size_t unpadded_bytes_ = 0;  // of each frame, up to its pad
};

// For the owner of a connection, once it has taken `packet`: see RxRun::advance.
inline bool next_in_run(RxPacket& packet) {
  return packet.run != nullptr && packet.run->advance(packet);
}

// Calls `take` for the frame's own chunk, and then turns `packet` into each empty chunk that the
// frame also stands for. Counts the drops that `take` returns, and says whether to acknowledge the
// frame: not if `must_come_again` holds for one of them.
bool take_chunks(RxPacket& packet, Counters& counters, const auto& take,
                 const auto& must_come_again) {
  bool acknowledges = true;
  for (;; packet.payload = {}) {
    if (const std::optional<Drop> drop = take()) {
      counters.drop(*drop);
      acknowledges &= !must_come_again(*drop);
    }
    if (!step_to_empty_chunk(packet.envelope.header)) return acknowledges;
  }
}

// Calls `general_path(frame, run)` for each frame that is not taken as a follower, and counts the
// outcome of each frame from a wire.
void receive_burst(std::span<Packet> burst, Ports& ports, bool is_looped,
                   const auto& general_path) {
  Counters& counters = ports.counters();
  const size_t longest_run = ports.has_fast_path() ? burst.size() : 1;
  while (!burst.empty()) {
    RxRun run(burst.first(std::min(longest_run, burst.size())), counters, is_looped);
    burst = burst.subspan(run.size());
    while (run.size() > 0) {
      const auto take = [&] { general_path(run.pop(), run); };
      counters.first_drop.reset();
      is_looped ? take() : counters.account_for(take);
    }
  }
}

}  // namespace weir
