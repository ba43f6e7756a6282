#include "tools/weir/sim/recorder.h"

#include <algorithm>

namespace weir::sim {

Recorder::Recorder(const Fabric& fabric, const std::string& name, Timeline& timeline)
    : fabric_(fabric),
      timeline_(timeline),
      node_(timeline.nodes[name]),
      ports_(fabric.attachments(name)) {}

void Recorder::note_sent(Attachment from, size_t frame_bytes, Time arrival, Time now) {
  const LinkModel& model = fabric_.links[from.link].model;
  const Time left = arrival - model.delay;
  const Duration on_wire = Shaper(model).time_on_wire(frame_bytes);
  port_at(from).wire_bytes.add(static_cast<double>(frame_bytes + kFramingBytes),
                               std::max(now, left - on_wire), left);
}

void Recorder::note_state(const Counters& counters, const Pool& pool, const SwitchEngine* queues,
                          Time now) {
  node_.slots_in_use.set(static_cast<double>(counters.slots_in_use), now);
  node_.slots_committed.set(pool.committed(), now);
  if (const uint64_t paused = counters.paused_ns - std::exchange(paused_ns_, counters.paused_ns)) {
    node_.paused_seconds.add(to_seconds(Duration(paused)), last_event_, now);
  }
  last_event_ = now;
  if (queues != nullptr) note_queues(*queues, now);
}

// Most events find all queues empty, and a switch may have hundreds.
void Recorder::note_queues(const SwitchEngine& engine, Time now) {
  const uint64_t before = std::exchange(buffered_bytes_, engine.buffered_bytes());
  if (before == 0 && buffered_bytes_ == 0) return;
  for (size_t port = 0; port < ports_.size(); ++port) {
    const uint64_t bytes = engine.queued_bytes(static_cast<PortId>(port));
    port_at(ports_[port]).queued_bytes.set(static_cast<double>(bytes), now);
  }
}

void Recorder::note_death(Time now) {
  node_.slots_in_use.set(0, now);
  node_.slots_committed.set(0, now);
  for (const Attachment port : ports_) port_at(port).queued_bytes.set(0, now);
}

void Recorder::finish(Time end) {
  for (Series* series : {&node_.slots_in_use, &node_.slots_committed, &node_.paused_seconds}) {
    series->finish(end);
  }
  for (const Attachment port : ports_) {
    port_at(port).wire_bytes.finish(end);
    port_at(port).queued_bytes.finish(end);
  }
}

}  // namespace weir::sim
