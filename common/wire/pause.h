// Priority flow control (IEEE 802.1Qbb) for the lossless class: its frames, and obeying them.
#pragma once

#include <optional>

#include "common/base/published.h"
#include "common/wire/engine.h"
#include "common/wire/ethernet.h"

namespace weir {

inline constexpr uint16_t kEtherTypeMacControl = 0x8808;
inline constexpr uint16_t kLongestPauseQuanta = 0xffff;

// A quantum is 512 bit times. A link with no rate counts as 10 Gb/s.
Duration pause_time(uint16_t quanta, uint64_t bits_per_second);

// Zero quanta end a pause.
void send_pause(Ports& ports, PortId port, const Mac& source, uint16_t quanta);

// Whether one port may send the lossless class.
//
// A watchdog guards against a peer that never lets up, and against a cycle of pauses: after a
// second without a break, pauses are ignored for a second. What is then lost is sent again.
class PauseTimer {
 public:
  PauseTimer(uint64_t bits_per_second, Counters& counters)
      : bits_per_second_(bits_per_second), counters_(counters) {}

  // Takes a frame of type kEtherTypeMacControl.
  void receive(const Ethernet& ethernet, ConstBytes frame, Time now);

  // Brings `is_paused` up to date, and returns when it may next change.
  Time advance(Time now) { return is_paused() ? advance_pause(now) : kNever; }
  // For any core.
  bool is_paused() const { return is_paused_.get(); }

 private:
  Time advance_pause(Time now);

  uint64_t bits_per_second_;
  Counters& counters_;
  Published<bool> is_paused_;
  Time began_{};
  Time counted_until_{};
  Time ends_{};
  Time ignored_until_{};
};

}  // namespace weir
