#include "tools/lab/agent_rig.h"

#include "common/base/copy.h"
#include "common/base/name.h"

namespace weir::lab {
namespace {

constexpr Duration kNoTimeout = std::chrono::hours(24);

std::span<Packet> take_burst(MemoryPorts& from, Buffers& buffers, std::span<Packet> room) {
  const std::span burst = room.first(std::min(room.size(), from.waiting()));
  for (Packet& frame : burst) frame = from.take(buffers);
  return burst;
}

}  // namespace

AgentRig::AgentRig(const Setting& setting, BufferStack& buffers)
    : Rig(1),
      setting_(setting),
      fabric_(fabric_for(setting)),
      agent_ports_(buffers, kPortRoom),
      switch_ports_(buffers, kPortRoom),
      switch_(fabric_, fabric_.switches[0], switch_ports_),
      agent_(fabric_, fabric_.hosts[0], 1, agent_ports_) {
  const Load& load = setting.load;
  if (payload_bytes_for(fabric_.mtu) != load.payload_bytes)
    throw Error("an agent's payload is 1K, 2K, 4K or 8K");
  for (size_t member = 0; member < load.members(); ++member) {
    const JoinRequest request{.tenant = std::string(kDefaultTenant),
                              .job = fmt::format("job{}", member / load.ranks),
                              .rank = static_cast<Rank>(member % load.ranks),
                              .ranks = load.ranks,
                              .timeout = kNoTimeout,
                              .aggregators = Aggregators::kSwitch,
                              .stages = Stages::kFlat};
    ranks_.push_back(
        {&agent_.join(request, {}), std::vector<float>(setting.tensor_bytes / sizeof(float), 1)});
  }
  Meter ignored;
  run_until([&] { return std::ranges::all_of(ranks_, &RankState::posted); }, ignored);
}

// The first element of each chunk is checked and set again. The others grow, and are never zero.
void AgentRig::post_next(RankState& rank, Time now) {
  if (!rank.member->can_post() || rank.member->completed() < rank.posted) return;
  const size_t step = setting_.load.payload_bytes / sizeof(float);
  for (size_t at = 0; rank.posted > 0 && at < rank.tensor.size(); at += step, ++sums_checked_) {
    if (std::exchange(rank.tensor[at], 1) != static_cast<float>(setting_.load.ranks))
      throw Error("the agent delivered a wrong sum");
  }
  auto* const bytes = reinterpret_cast<uint8_t*>(rank.tensor.data());
  rank.member->post({.signature = {.count = rank.tensor.size(), .type = DataType::kFloat32},
                     .timeout = kNoTimeout,
                     .input = bytes,
                     .output = bytes},
                    now);
  ++rank.posted;
}

void AgentRig::turn(CoreId /*core*/, Time now, Meter& meter) {
  for (RankState& rank : ranks_) post_next(rank, now);
  std::array<Packet, kBurstFrames> frames;
  while (agent_ports_.waiting() > 0) {
    const std::span burst = take_burst(agent_ports_, switch_ports_.buffers(), frames);
    meter.bare_frames +=
        burst.size() - static_cast<size_t>(std::ranges::count_if(burst, has_payload));
    switch_.receive({}, burst, now);
  }
  switch_.transmit(now);
  const std::span burst = take_burst(switch_ports_, agent_ports_.buffers(), frames);
  switch_ports_.reap();
  const auto packets = static_cast<size_t>(std::ranges::count_if(burst, has_payload));
  meter.bare_frames += burst.size() - packets;
  meter.measure(packets, [&] {
    agent_ports_.reap();
    agent_.receive({}, burst, now);
    agent_.transmit(now);
  });
}

void AgentRig::check() const {
  for (const RankState& rank : ranks_) {
    if (const Failure* const failure = rank.member->failure()) throw Error("{}", failure->text);
  }
}

BareAgentRig::BareAgentRig(const Setting& setting, BufferStack& buffers)
    : Rig(1),
      payload_bytes_(setting.load.payload_bytes),
      tensors_(round_up(setting.tensor_bytes, payload_bytes_) * setting.load.members(), 1) {
  for (Packet& frame : frames_) frame = buffers.allocate();
}

Bytes BareAgentRig::chunk(uint64_t number) {
  return std::span(tensors_).subspan(number * payload_bytes_ % tensors_.size(), payload_bytes_);
}

void BareAgentRig::turn(CoreId /*core*/, Time /*now*/, Meter& meter) {
  meter.measure(frames_.size(), [&] {
    uint64_t number = chunks_done_;
    for (const Packet& frame : frames_) {
      uint8_t* const payload = frame.data() + kPlainHeadBytes;
      store(payload + payload_bytes_, extend_crc_copying(0, chunk(number++), payload));
    }
    for (const Packet& frame : frames_) {
      const ConstBytes payload = frame.bytes().subspan(kPlainHeadBytes, payload_bytes_);
      if (extend_crc(0, payload) != load<uint32_t>(payload.data() + payload_bytes_))
        throw Error("the bare loop found a wrong CRC");
      copy_payload(chunk(chunks_done_++).data(), payload);
    }
  });
}

}  // namespace weir::lab
