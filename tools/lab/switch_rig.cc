#include "tools/lab/switch_rig.h"

namespace weir::lab {

SwitchRig::SwitchRig(const Setting& setting, std::deque<BufferStack>& buffers)
    : Rig(setting.cores),
      host_workers_(setting.cores, buffers, kBurstFrames),
      switch_workers_(setting.cores, buffers, kPortRoom),
      fabric_(fabric_for(setting)),
      players_(fabric_, fabric_.hosts[0], 1, host_workers_) {
  if (setting.load.joins)
    switch_ = std::make_unique<SwitchEngine>(fabric_, fabric_.switches[0],
                                             switch_workers_.ports(kMainCore), nullptr, Secrets{},
                                             &switch_workers_);
  while (!switch_ && bare_.size() < setting.cores)
    bare_.emplace_back(setting.load, plan_without_joining(fabric_, setting.load));
  players_.begin(setting.load);
  Meter ignored;
  run_until([&] { return players_.is_running(); }, ignored);
}

void SwitchRig::turn(CoreId core, Time now, Meter& meter) {
  const auto not_halted = switch_workers_.hold(core);
  MemoryPorts& host = host_workers_.ports(core);
  MemoryPorts& own = switch_workers_.ports(core);
  Engine& ranks = players_.engine(core);
  ranks.transmit(now);
  std::array<Packet, kBurstFrames> frames;
  const auto burst = std::span(frames).first(std::min(kBurstFrames, host.waiting()));
  for (Packet& frame : burst) frame = host.take(own.buffers());
  host.reap();
  const auto packets = static_cast<size_t>(std::ranges::count_if(burst, has_payload));
  meter.bare_frames += burst.size() - packets;

  meter.measure(packets, [&] { aggregate(core, burst, now); });

  if (!switch_) {
    own.reap();
    for (BareSums& sums = bare_[index_of(core)]; sums.has_sum() && own.has_room({});)
      sums.reply([&](auto&&... parts) { own.send_shared({}, parts...); });
  }
  while (own.waiting() > 0) {
    Packet answer = own.take(host.buffers());
    if (!has_payload(answer)) ++meter.bare_frames;
    ranks.receive({}, {&answer, 1}, now);
  }
}

void SwitchRig::aggregate(CoreId core, std::span<Packet> burst, Time now) {
  if (!switch_) {
    for (Packet& frame : burst) bare_[index_of(core)].add(std::move(frame));
    return;
  }
  switch_workers_.ports(core).reap();
  Engine& own = switch_->engine(core);
  if (!burst.empty()) own.receive({}, burst, now);
  own.transmit(now);
}

}  // namespace weir::lab
