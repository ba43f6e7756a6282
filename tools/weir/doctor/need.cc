#include "tools/weir/doctor/need.h"

#include "common/wire/looped_ports.h"
#include "switch/datapath/queued_ports.h"

namespace weir::doctor {
namespace {

constexpr uint64_t kNicRingFrames = 1024;
constexpr uint64_t kPortFrames = 512;
constexpr uint64_t kWorkerCoreFrames = 1024;
constexpr uint64_t kCachedFrames = 512;
constexpr uint64_t kLeastBufferBytes = 2048;
// DPDK's own part of a buffer, and Weir's alignment.
constexpr uint64_t kBufferOverheadBytes = 960;
// A result goes out as three small buffers around its shared payload.
constexpr uint64_t kChainBytes = 3 * 960;
constexpr uint64_t kPageBytes = 4096;
constexpr uint64_t kAdvisedStepBytes = uint64_t{128} << 20;

struct Rings {
  uint64_t queues = 1;
  uint64_t frames = kNicRingFrames;
};

// By port. Without a node, each NIC is taken for a port of a default switch.
std::vector<Rings> rings_of(const Target& target) {
  if (target.node.name.empty()) return std::vector<Rings>(target.ports().size());
  const Fabric& fabric = target.fabric;
  std::vector<Rings> ports;
  for (const auto [index, side] : fabric.attachments(target.node.name)) {
    const Link& link = fabric.links[index];
    Rings& rings = ports.emplace_back();
    if (link.model == LinkModel{}) rings.queues = target.node.cores;
    if (link.devices[side].empty()) rings.frames = default_window_chunks(fabric.mtu);
  }
  return ports;
}

uint64_t frames_kept_by_core(const Target& target) {
  const Fabric& fabric = target.fabric;
  const uint64_t slots = fabric.pool_slots(target.node);
  if (target.is_host())
    return slots * (fabric.has_keys() ? 2 : 1) + target.node.cores * kLoopbackFrames;
  const Switch* const self = fabric.find_switch(target.node.name);
  return slots + frames_in_buffer(fabric, self != nullptr ? *self : Switch{});
}

}  // namespace

Need need_of(const Target& target) {
  const uint64_t worker_cores = target.node.cores - 1U;
  uint64_t outbound = 0;
  uint64_t inbound = 0;
  for (const Rings rings : rings_of(target)) {
    outbound += rings.queues * rings.frames + kPortFrames + worker_cores * 4 * kBurstFrames;
    inbound += rings.queues * (rings.frames + 4 * kBurstFrames);
  }
  const uint64_t between = worker_cores * kWorkerCoreFrames + kCachedFrames;
  const uint64_t frames = frames_kept_by_core(target) + outbound + inbound + between;
  const uint64_t buffer_bytes =
      std::max<uint64_t>(largest_frame(target.fabric.mtu), kLeastBufferBytes);
  const uint64_t ample = frames * round_up(buffer_bytes + kBufferOverheadBytes, kPageBytes) +
                         (outbound + between) * kChainBytes + kNeedOfRings.ample;
  return {.least = frames * buffer_bytes, .ample = round_up(ample, kAdvisedStepBytes)};
}

}  // namespace weir::doctor
