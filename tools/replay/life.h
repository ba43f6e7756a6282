// Picks out the frames that concern one chunk, from its credit to its last confirmation.
#pragma once

#include <set>

#include "tools/replay/command.h"
#include "tools/replay/findings.h"

namespace weir::replay {

class Life {
 public:
  explicit Life(const ReplayOptions& options)
      : lane_(options.lane), epoch_(options.epoch), chunk_(ChunkNumber(*options.chunk).wire()) {}

  // For a frame between the switch and `peer`. Empty if it says nothing new of the chunk.
  std::string describe(const WeirFrame& frame, bool is_inbound, const std::string& peer);

 private:
  // Whether this is the first time that it happens on the frame's connection.
  bool is_first(const WeirFrame& frame, char what);

  uint16_t lane_;
  std::optional<uint32_t> epoch_;
  uint32_t chunk_;
  std::set<std::tuple<char, TenantId, Epoch, Ipv4, Ipv4, QueuePair>> seen_;
};

}  // namespace weir::replay
