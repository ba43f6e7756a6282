#include "common/control/planning.h"

#include <fmt/core.h>

#include <set>

#include "common/aggregator/slot_account.h"
#include "common/base/units.h"
#include "common/control/footprint.h"
#include "common/control/simple_layouts.h"
#include "common/control/staging.h"

namespace weir {
namespace {

// Hundreds of jobs may wake at once, and their offers would crowd out the heartbeats.
constexpr ptrdiff_t kMaxJobsStarting = 8;
constexpr ptrdiff_t kMaxJobsWokenInRound = 32;

bool waits_to_wake(const Job& job) {
  return job.needs_plan() && job.plan() != nullptr && job.plan()->is_parked() &&
         !job.plan()->stays_on_one_host();
}

bool is_starting(const Job& job) {
  return job.is_waking() && job.holds_slots() && job.can_be_planned();
}

uint64_t least_reserve_bytes(const Fabric& fabric, const Switch& node) {
  return uint64_t{payload_bytes_for(fabric.mtu)} * node.lanes * kSlotsPerReservedChunk;
}

// Messages take several lanes only to reach several cores.
Features features_for(const Job& job, const Fabric& fabric) {
  Features features = job.features();
  if (fabric.most_cores() == 1) features.remove(Features::kMessageLanes);
  return features;
}

bool wants_agents(Aggregators wanted) { return wanted > Aggregators::kSwitch; }

std::map<NodeId, uint32_t> lanes_by_node(const Demand& demand, const Layout& layout) {
  std::map<NodeId, uint32_t> lanes;
  for (const Tree& tree : layout.trees) {
    for (const Tree::Vertex& vertex : tree.vertices) lanes[vertex.node] += tree.lanes;
  }
  for (const Rank root : layout.agent_roots) {
    if (root < demand.hosts.size()) ++lanes[demand.hosts[root]];
  }
  return lanes;
}

}  // namespace

bool Planning::is_planned_together(const Demand& demand) const {
  return fabric_.switches.size() > 1 && !demand.hosts.empty() && !demand.stays_on_one_host();
}

bool Planning::can_return_to_switch(const Job& job) const {
  const Plan* const plan = job.plan();
  if (fabric_.switches.size() != 1 || plan == nullptr ||
      plan->fallback != FallbackReason::kPoolFull)
    return false;
  return job.can_be_planned() && !job.is_pinned() &&
         nodes_.own.has_room(job.tenant(), fabric_.switches[0].lanes);
}

void Planning::review() {
  auto starting = std::ranges::count_if(jobs_, is_starting);
  for (Job& job : jobs_) {
    if (!job.needs_plan() && !can_return_to_switch(job)) continue;
    if (starting >= kMaxJobsStarting && waits_to_wake(job)) continue;
    if (!is_planned_together(job.demand())) {
      plan_alone(job);
      starting += is_starting(job) ? 1 : 0;
    } else if (job.fault() == Deployment::Fault::kNoRoom) {
      fall_back_to_agents(job);
    }
  }
  if (fabric_.switches.size() <= 1) return;
  if (round_ && !must_give_up_round()) {
    round_->is_outdated = true;
  } else {
    begin_round(false);
  }
  collect();
}

bool Planning::park_idle_jobs() {
  Pressure pressure = Pressure::kNone;
  for (const Job& job : jobs_) pressure = std::max(pressure, job.pressure());
  bool has_parked = false;
  for (Job& job : jobs_) {
    if (!job.should_park(pressure)) continue;
    park(job);
    has_parked = true;
  }
  // A parked job is not failed for lack of the slots that it gave up. Its call can still time out.
  const bool are_slots_held = std::ranges::any_of(jobs_, &Job::holds_slots);
  for (Job& job : jobs_) {
    if (has_parked || (job.is_waking() && are_slots_held)) job.extend_wait();
  }
  return has_parked;
}

// A job that a rank has left takes no new plan, but will never need lanes again either.
void Planning::park(Job& job, FallbackReason fallback) {
  if (!job.can_be_planned()) return job.withdraw();
  job.place_in_round.reset();
  const bool is_on_one_host = fallback == FallbackReason::kOneHost;
  job.adopt({.epoch = next_epoch(job),
             .ranks = job.ranks(),
             .payload_bytes = static_cast<uint16_t>(payload_bytes_for(fabric_.mtu)),
             .window_chunks = 1,
             .aggregators = is_on_one_host          ? Aggregators::kSharded
                            : job.plan() != nullptr ? job.plan()->aggregators
                                                    : Aggregators::kSwitch,
             .fallback = fallback,
             .flow_control = fabric_.flow_control,
             .may_change = true,
             .is_staged = is_on_one_host,
             .features = features_for(job, fabric_),
             .congestion = fabric_.congestion},
            {});
}

// Only a change of topology or a stranded job restarts the planner. If every new job did, a stream
// of them could keep it from ever answering.
bool Planning::must_give_up_round() const {
  return round_->topology_version != nodes_.topology.version() ||
         (!round_->is_urgent && std::ranges::any_of(jobs_, &Job::is_stranded));
}

void Planning::begin_round(bool is_repeat) {
  Round round{.topology_version = nodes_.topology.version(), .is_repeat = is_repeat};
  auto may_wake = kMaxJobsWokenInRound - std::ranges::count_if(jobs_, is_starting);
  std::list<Job> woken;
  for (auto next = jobs_.begin(); next != jobs_.end();) {
    const auto place = next++;
    Job& job = *place;
    job.place_in_round.reset();
    if (waits_to_wake(job)) {
      if (may_wake-- <= 0) continue;
      woken.splice(woken.end(), jobs_, place);
    }
    if (job.stays_parked() || (!job.can_be_planned() && job.plan() == nullptr)) continue;
    Demand demand = job.demand();
    // A job that is ending still has its reserves.
    if (!is_planned_together(demand) || !(job.can_be_planned() || demand.current)) continue;
    job.place_in_round = round.demands.size();
    round.is_urgent |= demand.is_stranded;
    round.demands.push_back(std::move(demand));
  }
  // Woken jobs go to the back, so that those which find no room cannot starve the other sleepers.
  jobs_.splice(jobs_.end(), woken);
  round_.reset();
  if (round.demands.empty()) return;
  planner_->start({nodes_.topology, round.demands, nodes_.self});
  round_ = std::move(round);
}

void Planning::collect() {
  if (!round_) return;
  std::optional<Layouts> layouts = planner_->take_answer();
  if (!layouts) return;
  const Round round = *std::exchange(round_, {});

  // Jobs that come together are laid out together, rather than started and then moved.
  const auto is_left_out = [](const Job& job) { return job.needs_plan() && !job.place_in_round; };
  if (!round.is_repeat && !round.is_urgent && std::ranges::any_of(jobs_, is_left_out)) {
    return begin_round(true);
  }
  for (Job& job : jobs_) {
    const std::optional<size_t> place = std::exchange(job.place_in_round, {});
    if (place && job.can_be_planned())
      apply(job, round.demands[*place], std::move((*layouts)[*place]));
  }
  if (round.is_outdated) review();
}

// A job whose hosts cannot reach each other waits: a link may return, or its ranks be given up.
void Planning::apply(Job& job, const Demand& demand, std::optional<Layout> layout) {
  const auto is_reachable = [&](NodeId host) {
    return nodes_.topology.is_reachable(nodes_.self, host);
  };
  if (layout && (job.needs_plan() || (layout != demand.current && !job.is_pinned()))) {
    adopt(job, std::move(*layout), why_not_in_switches(demand.aggregators));
    if (job.fault() == Deployment::Fault::kNoRoom) fall_back_to_agents(job);
  } else if (!layout && job.needs_plan() && std::ranges::all_of(demand.hosts, is_reachable)) {
    refuse(job);
  }
}

// The switch holds reserves that the planner does not know of, such as an earlier controller's.
void Planning::fall_back_to_agents(Job& job) {
  job.note_refusal();
  plan_in_agents(job, FallbackReason::kPoolFull);
}

void Planning::plan_alone(Job& job) {
  const Demand demand = job.demand();
  if (demand.stays_on_one_host()) return park(job, FallbackReason::kOneHost);
  const Aggregators wanted = job.aggregators();
  // A waking job tries the switch only if that has room: a refusal would cost it the parked plan,
  // under which its ranks wait without timing out.
  if (!wants_agents(wanted) && !fabric_.switches.empty() &&
      (!job.is_waking() || nodes_.own.has_room(job.tenant(), fabric_.switches[0].lanes))) {
    stage_and_adopt(job, plan::in_switch(fabric_, nodes_.self, demand.ranks.size()),
                    FallbackReason::kNone);
    if (job.fault() != Deployment::Fault::kNoRoom) return;
  }
  plan_in_agents(job, why_not_in_switches(wanted));
}

void Planning::plan_in_agents(Job& job, FallbackReason fallback) {
  const Aggregators wanted = job.aggregators();
  const size_t most_roots = wanted == Aggregators::kServer ? 1 : kMaxLanes;
  const Roster roster = job.candidates();
  Layout layout;
  std::set<Ipv4> hosts;
  const std::vector<Ranks> senders = job.senders();
  for (Rank sender = 0; sender < senders.size() && hosts.size() < most_roots; ++sender) {
    const RankAddress& first = roster[senders[sender].front()];
    if (first.is_root && hosts.insert(first.address.ip).second)
      layout.agent_roots.push_back(sender);
  }
  if (wanted == Aggregators::kSwitch || hosts.empty()) return refuse(job);
  layout.window_chunks = plan::agents_window(fabric_, senders.size());
  stage_and_adopt(job, layout, fallback);
}

// Only the controller's own pool is known here. If an agent then has no room for its stage, the
// job's demand turns flat, and the loop tries again.
void Planning::stage_and_adopt(Job& job, const Layout& flat, FallbackReason fallback) {
  const auto has_room = [&](const Layout& layout) {
    unsigned lanes = 0;
    for (const Tree& tree : layout.trees)
      lanes += tree.vertices[0].node == nodes_.self ? tree.lanes : 0U;
    return lanes == 0 || nodes_.own.has_room(job.tenant(), lanes);
  };
  do {
    Demand demand = job.demand();
    demand.current.reset();
    adopt(job, plan::stage_job(fabric_, nodes_.topology, nodes_.self, demand, flat, has_room),
          fallback);
  } while (job.fault() == Deployment::Fault::kNoRoomInAgent);
}

// Jobs that cannot be parked may have an eighth of a pool for their reserves, or be alone in it.
bool Planning::can_stay_for_good(const Demand& demand, const Layout& layout) const {
  constexpr uint32_t kPoolSlotsPerLane = 8 * kMaxReservedChunks * kSlotsPerReservedChunk;
  std::map<NodeId, uint32_t> staying;
  for (const Job& job : jobs_) {
    if (!job.stays_for_good()) continue;
    const Demand other = job.demand();
    for (const auto& [node, lanes] : lanes_by_node(other, other.current.value_or(Layout{})))
      staying[node] += lanes;
  }
  return std::ranges::all_of(lanes_by_node(demand, layout), [&](const auto& entry) {
    const auto [node, lanes] = entry;
    const size_t index = index_of(node);
    const uint32_t slots = index < fabric_.switches.size()
                               ? fabric_.pool_slots(fabric_.switches[index])
                               : fabric_.pool_slots(fabric_.hosts[index - fabric_.switches.size()]);
    return staying[node] == 0 || (staying[node] + lanes) * kPoolSlotsPerLane <= slots;
  });
}

Epoch Planning::next_epoch(const Job& job) {
  uint32_t& highest = highest_epochs_[job.tenant_id()];
  highest = std::max(highest, job.highest_epoch_seen()) + 1;
  return {highest, static_cast<uint16_t>(nodes_.self)};
}

// `fallback` counts only if no lane has its root in a switch.
void Planning::adopt(Job& job, Layout layout, FallbackReason fallback) {
  const Demand demand = job.demand();
  const Aggregators in_agents =
      wants_agents(demand.aggregators) ? demand.aggregators : Aggregators::kSharded;
  const bool is_in_switch = std::ranges::any_of(layout.trees, [&](const Tree& tree) {
    return nodes_.topology.is_switch(tree.vertices[0].node);
  });
  if (is_in_switch) fallback = FallbackReason::kNone;
  const bool is_deep = layout.is_deep(demand.hosts);
  // Agents go on adding through a restarted switch, so its new plan may interrupt any collective.
  const bool may_change = is_planned_together(demand) || job.has_started() || is_deep ||
                          (!is_in_switch && fabric_.switches.size() == 1) ||
                          !can_stay_for_good(demand, layout);
  const Features features = features_for(job, fabric_);
  const Plan plan{
      .epoch = next_epoch(job),
      .ranks = job.ranks(),
      .payload_bytes = static_cast<uint16_t>(payload_bytes_for(fabric_.mtu)),
      .lanes = static_cast<uint16_t>(layout.tree_lanes() + layout.agent_roots.size()),
      .window_chunks = layout.window_chunks,
      .aggregators = is_in_switch ? Aggregators::kSwitch : in_agents,
      .fallback = fallback,
      .flow_control = fabric_.flow_control,
      .may_change = may_change,
      .is_staged = layout.is_staged || demand.has_host_stages(),
      .flat_lanes = layout.flat_lanes,
      .flat_below = layout.flat_below,
      .is_deep = is_deep,
      .features = features,
      .congestion = fabric_.congestion,
      .incast_nanoseconds = static_cast<uint32_t>(
          plan::incast_interval({fabric_, nodes_.topology, nodes_.self}, demand, layout).count()),
      .upper_hops = features.has(Features::kOmissions) ? layout.upper_hops() : uint8_t{0},
      .has_consecutive_subtrees = plan::has_consecutive_subtrees(demand, layout)};
  job.adopt(plan, std::move(layout));
}

void Planning::refuse(Job& job) {
  // A started job is parked instead. Otherwise its ranks would go on sending by their last plan,
  // and take the silence for a dead path.
  if (job.has_started() && !job.is_waking()) return park(job);
  const auto may_make_room = [&](const Job& other) {
    return &other != &job && !other.is_over() && !other.stays_for_good();
  };
  if ((job.has_started() || std::ranges::any_of(jobs_, may_make_room)) && job.wait_for_room())
    return;
  const Aggregators wanted = job.aggregators();
  if (wanted == Aggregators::kSwitch) {
    return job.fail(
        {Cause::kRefused, 0, explain_no_slots() + ", or allow agents with WEIR_AGGREGATORS=auto"});
  }
  job.fail({Cause::kRefused, 0,
            fmt::format("none of this job's hosts has room in its `pool`{}",
                        wants_agents(wanted) ? "; raise that, or set WEIR_AGGREGATORS=auto"
                                             : ", and " + explain_no_slots())});
}

FallbackReason Planning::why_not_in_switches(Aggregators wanted) const {
  if (wants_agents(wanted)) return FallbackReason::kRequested;
  if (fabric_.switches.empty()) return FallbackReason::kNoSwitch;
  const auto has_pool = [&](const Switch& node) {
    return node.pool_bytes >= least_reserve_bytes(fabric_, node);
  };
  return std::ranges::any_of(fabric_.switches, has_pool) ? FallbackReason::kPoolFull
                                                         : FallbackReason::kNoPool;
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
