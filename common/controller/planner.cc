#include "common/controller/planner.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "common/aggregate/slot_account.h"
#include "common/base/units.h"

namespace weir {
namespace {

// All ranks send to a root at once. This many chunks keep its link busy, and fit a switch's buffer.
constexpr unsigned kChunksTowardsRoot = 192;

uint64_t least_reserve_bytes(const ControllerConfig& config) {
  return uint64_t{payload_bytes_for(config.mtu)} * config.lanes * kSlotsPerReservedChunk;
}

}  // namespace

ControllerConfig controller_config(const Fabric& fabric, const Switch& self) {
  return {.title = fabric.title_of(self),
          .id = static_cast<uint16_t>(&self - fabric.switches.data()),
          .mtu = fabric.mtu,
          .flow_control = fabric.flow_control,
          .lanes = self.lanes,
          .window_chunks = self.window_chunks.value_or(default_window_chunks(fabric.mtu)),
          .pool_bytes = self.pool_bytes};
}

ControllerConfig controller_config(const Fabric& fabric, const Host& self) {
  return {.title = fabric.title_of(self),
          .mtu = fabric.mtu,
          .flow_control = fabric.flow_control,
          .window_chunks = default_window_chunks(fabric.mtu)};
}

Plan plan_in_switch(const ControllerConfig& config, Epoch epoch, uint16_t ranks) {
  return {.epoch = epoch,
          .ranks = ranks,
          .payload_bytes = static_cast<uint16_t>(payload_bytes_for(config.mtu)),
          .lanes = config.lanes,
          .window_chunks = config.window_chunks,
          .flow_control = config.flow_control};
}

Detour why_no_slots(const ControllerConfig& config) {
  if (!config.pool_bytes) return Detour::kNoSwitch;
  return *config.pool_bytes < least_reserve_bytes(config) ? Detour::kNoPool : Detour::kPoolFull;
}

std::string explain_no_slots(const ControllerConfig& config) {
  if (!config.pool_bytes) return "the fabric has no switch; add a [[switch]]";
  return fmt::format(
      "the pool of {} ({}) has no room for this job's reserve of {}; raise `pool`, or wait for "
      "another job to end",
      config.title, format_size(*config.pool_bytes), format_size(least_reserve_bytes(config)));
}

std::optional<Plan> plan_in_agents(Plan plan, Aggregators aggregators, Detour detour,
                                   Roster& roster) {
  const size_t most_roots = aggregators == Aggregators::kServer ? 1 : kMaxLanes;
  std::set<Ipv4> hosts;
  for (Seat& seat : roster) {
    seat.is_root =
        seat.is_root && hosts.size() < most_roots && hosts.insert(seat.address.ip).second;
  }
  if (hosts.empty()) return {};
  plan.aggregators = aggregators;
  plan.detour = detour;
  plan.lanes = static_cast<uint16_t>(hosts.size());
  plan.window_chunks = std::min(
      plan.window_chunks, static_cast<uint16_t>(std::max(2U, kChunksTowardsRoot / plan.ranks)));
  return plan;
}

}  // namespace weir
