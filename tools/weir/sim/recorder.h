// Follows one node through a run, and writes its part of the timeline.
#pragma once

#include "common/aggregator/pool.h"
#include "common/fabric/fabric.h"
#include "switch/datapath/switch_engine.h"
#include "tools/weir/sim/timeline.h"

namespace weir::sim {

class Recorder {
 public:
  // `timeline.links` must already have its full size, and the timeline must outlive the recorder.
  Recorder(const Fabric& fabric, const std::string& name, Timeline& timeline);

  void note_sent(Attachment from, size_t frame_bytes, Time arrival, Time now);
  // Call this after each event at the node. `queues` is null for a host.
  void note_state(const Counters& counters, const Pool& pool, const SwitchEngine* queues, Time now);
  void note_death(Time now);
  void finish(Time end);

 private:
  void note_queues(const SwitchEngine& engine, Time now);
  PortTimeline& port_at(Attachment end) { return timeline_.links[end.link][end.side]; }

  const Fabric& fabric_;
  Timeline& timeline_;
  NodeTimeline& node_;
  std::vector<Attachment> ports_;
  uint64_t buffered_bytes_ = 0;
  uint64_t paused_ns_ = 0;
  Time last_event_{};
};

}  // namespace weir::sim
