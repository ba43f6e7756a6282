// What a run records over time. Recording is passive, so it does not change the trace.
#pragma once

#include <array>
#include <map>
#include <string>

#include "tools/weir/sim/series.h"

namespace weir::sim {

// One direction of a link.
struct PortTimeline {
  Series wire_bytes;
  Series queued_bytes{Series::Kind::kPeak};
};

struct NodeTimeline {
  Series slots_in_use{Series::Kind::kPeak};
  Series slots_committed{Series::Kind::kPeak};
  Series paused_seconds;  // summed over its ports
};

struct Timeline {
  std::vector<std::array<PortTimeline, 2>> links;  // by the side that sends
  std::map<std::string, NodeTimeline> nodes;
};

}  // namespace weir::sim
