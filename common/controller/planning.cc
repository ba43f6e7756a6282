#include "common/controller/planning.h"

#include <fmt/core.h>

#include <set>

#include "common/aggregate/slot_account.h"
#include "common/base/units.h"
#include "common/plan/planner.h"

namespace weir {
namespace {

// All ranks send to a root at once. This many chunks keep its link busy, and fit a switch's buffer.
constexpr unsigned kChunksTowardsRoot = 192;

uint64_t least_reserve_bytes(const Fabric& fabric, const Switch& node) {
  return uint64_t{payload_bytes_for(fabric.mtu)} * node.lanes * kSlotsPerReservedChunk;
}

bool wants_agents(Aggregators wanted) { return wanted > Aggregators::kSwitch; }

uint16_t lanes_of(const Layout& layout) {
  size_t lanes = layout.agent_roots.size();
  for (const Tree& tree : layout.trees) lanes += tree.lanes;
  return static_cast<uint16_t>(lanes);
}

}  // namespace

bool Planning::is_planned_together(const Demand& demand) const {
  return fabric_.switches.size() > 1 && !demand.hosts.empty();
}

void Planning::review(std::list<Job>& jobs) {
  std::vector<Job*> together;
  std::vector<Demand> demands;
  for (Job& job : jobs) {
    if (!job.can_be_planned() || (fabric_.switches.size() <= 1 && !job.needs_plan())) continue;
    Demand demand = job.demand();
    if (!is_planned_together(demand)) {
      if (job.needs_plan()) plan_alone(job);
    } else if (job.fault() == Deployment::Fault::kNoRoom) {
      plan_in_agents(job, Detour::kPoolFull);
    } else {
      together.push_back(&job);
      demands.push_back(std::move(demand));
    }
  }
  if (!together.empty()) plan_together(together, demands);
}

// A job whose hosts cannot reach each other waits: the link may come back, or its ranks be given
// up.
void Planning::plan_together(const std::vector<Job*>& jobs, std::span<const Demand> demands) {
  const Topology& topology = switches_.topology;
  std::vector<std::optional<Layout>> layouts = lay_out_jobs(fabric_, topology, demands);
  for (size_t index = 0; index < jobs.size(); ++index) {
    Job& job = *jobs[index];
    const Demand& demand = demands[index];
    std::optional<Layout>& layout = layouts[index];
    const auto is_reachable = [&](NodeId host) {
      return topology.is_reachable(switches_.self, host);
    };
    if (layout && (job.needs_plan() || layout != demand.current)) {
      const Detour detour =
          layout->trees.empty() ? why_not_in_switches(demand.aggregators) : Detour::kNone;
      adopt(job, std::move(*layout), detour);
      if (job.fault() == Deployment::Fault::kNoRoom) plan_in_agents(job, Detour::kPoolFull);
    } else if (!layout && job.needs_plan() && std::ranges::all_of(demand.hosts, is_reachable)) {
      refuse(job);
    }
  }
}

void Planning::plan_alone(Job& job) {
  const Aggregators wanted = job.demand().aggregators;
  if (!wants_agents(wanted) && switches_.own != nullptr) {
    const Switch& self = fabric_.switches[index_of(switches_.self)];
    const Tree tree{{{switches_.self}}, std::vector<uint16_t>(job.candidates().size()), self.lanes};
    adopt(job, {{tree}, {}, self.window_chunks.value_or(default_window_chunks(fabric_.mtu))},
          Detour::kNone);
    if (job.fault() != Deployment::Fault::kNoRoom) return;
  }
  plan_in_agents(job, why_not_in_switches(wanted));
}

void Planning::plan_in_agents(Job& job, Detour detour) {
  const Aggregators wanted = job.demand().aggregators;
  const size_t most_roots = wanted == Aggregators::kServer ? 1 : kMaxLanes;
  const Roster seats = job.candidates();
  Layout layout;
  std::set<Ipv4> hosts;
  for (Rank rank = 0; rank < seats.size() && hosts.size() < most_roots; ++rank) {
    if (seats[rank].is_root && hosts.insert(seats[rank].address.ip).second)
      layout.agent_roots.push_back(rank);
  }
  if (wanted == Aggregators::kSwitch || hosts.empty()) return refuse(job);
  uint16_t most = default_window_chunks(fabric_.mtu);
  if (!fabric_.switches.empty()) most = fabric_.switches.front().window_chunks.value_or(most);
  layout.window_chunks =
      std::min(most, static_cast<uint16_t>(std::max<size_t>(2, kChunksTowardsRoot / seats.size())));
  adopt(job, std::move(layout), detour);
}

void Planning::adopt(Job& job, Layout layout, Detour detour) {
  const Demand demand = job.demand();
  const Aggregators in_agents =
      wants_agents(demand.aggregators) ? demand.aggregators : Aggregators::kSharded;
  highest_epoch_ = std::max(highest_epoch_, job.highest_epoch_seen()) + 1;
  const Plan plan{.epoch = {highest_epoch_, static_cast<uint16_t>(switches_.self)},
                  .ranks = static_cast<uint16_t>(job.candidates().size()),
                  .payload_bytes = static_cast<uint16_t>(payload_bytes_for(fabric_.mtu)),
                  .lanes = lanes_of(layout),
                  .window_chunks = layout.window_chunks,
                  .aggregators = layout.trees.empty() ? in_agents : Aggregators::kSwitch,
                  .detour = detour,
                  .flow_control = fabric_.flow_control,
                  .may_change = is_planned_together(demand)};
  job.adopt(plan, std::move(layout));
}

void Planning::refuse(Job& job) const {
  const Aggregators wanted = job.demand().aggregators;
  if (wanted == Aggregators::kSwitch) {
    return job.fail(
        {Cause::kRefused, 0, explain_no_slots() + ", or allow agents with WEIR_AGGREGATORS=auto"});
  }
  job.fail({Cause::kRefused, 0,
            fmt::format("none of this job's hosts has room in its `pool`{}",
                        wants_agents(wanted) ? "; raise that, or set WEIR_AGGREGATORS=auto"
                                             : ", and " + explain_no_slots())});
}

Detour Planning::why_not_in_switches(Aggregators wanted) const {
  if (wants_agents(wanted)) return Detour::kRequested;
  if (fabric_.switches.empty()) return Detour::kNoSwitch;
  const auto has_pool = [&](const Switch& node) {
    return node.pool_bytes >= least_reserve_bytes(fabric_, node);
  };
  return std::ranges::any_of(fabric_.switches, has_pool) ? Detour::kPoolFull : Detour::kNoPool;
}

std::string Planning::explain_no_slots() const {
  if (fabric_.switches.empty()) return "the fabric has no switch; add a [[switch]]";
  const Switch& first = fabric_.switches.front();
  const std::string pools =
      fabric_.switches.size() > 1
          ? "no switch that can be reached has room"
          : fmt::format("the pool of {} ({}) has no room", fabric_.title_of(first),
                        format_size(first.pool_bytes));
  return fmt::format(
      "{} for this job's reserve of {}; raise `pool` or the tenant's `quota`, or wait for another "
      "job to end",
      pools, format_size(least_reserve_bytes(fabric_, first)));
}

}  // namespace weir
