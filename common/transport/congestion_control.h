// Congestion control: how many chunks a connection may send in each RTT. An algorithm only sets
// that window, once per RTT, and the Pacer does the rest.
#pragma once

#include <memory>

#include "common/base/time.h"
#include "common/wire/congestion.h"

namespace weir {

// What a connection saw in one RTT. The counts are of chunks.
struct Round {
  unsigned sent = 0;
  unsigned delivered = 0;
  unsigned marked = 0;
  unsigned lost = 0;  // to congestion, as far as the Pacer can tell
  bool was_window_limited = false;
  unsigned calm_rounds = 0;  // in a row, up to this one, with no mark or loss
  Duration rtt{};
  Duration least_rtt{};
};

class CongestionControl {
 public:
  static constexpr double kUnlimited = 1e9;

  virtual ~CongestionControl() = default;

  // A window may be a fraction of a chunk.
  virtual double next_window(double window, const Round& round) = 0;
};

std::unique_ptr<CongestionControl> make_congestion_control(Congestion algorithm);

}  // namespace weir
