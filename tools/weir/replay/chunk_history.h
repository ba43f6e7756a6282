// For --follow: lists the frames that concern one chunk, from its credit to the last
// acknowledgement of its result.
#pragma once

#include <set>

#include "common/wire/counters.h"
#include "tools/weir/replay/captured_switch.h"
#include "tools/weir/replay/command.h"
#include "tools/weir/replay/findings.h"

namespace weir::replay {

class ChunkHistory {
 public:
  explicit ChunkHistory(const ReplayOptions& options)
      : lane_(options.lane), epoch_(options.epoch), chunk_(ChunkNumber(*options.chunk).wire()) {}

  // `time` is since the capture's first frame. `drop` is why the engine dropped the frame.
  void take(const CapturedSwitch& captured, const RecordedFrame& frame, Duration time,
            std::optional<Drop> drop);
  const std::vector<Event>& events() const { return events_; }

 private:
  // Describes a frame between the switch and `peer`. Empty if it has no news of the chunk.
  std::string describe(const WeirFrame& frame, bool is_inbound, const std::string& peer);
  // Whether the event tagged `what` occurs for the first time on the frame's connection.
  bool is_first(const WeirFrame& frame, char what);

  uint16_t lane_;
  std::optional<uint32_t> epoch_;
  uint32_t chunk_;
  std::set<std::tuple<char, TenantId, Epoch, Ipv4, Ipv4, QueuePair>> seen_;
  std::vector<Event> events_;
};

}  // namespace weir::replay
