#include "common/aggregator/job_table.h"

#include <fmt/core.h>

namespace weir {
namespace {

using State = control::Installed::State;
using Order = control::Lease::Order;

// An agent accepts an Install from any holder of a tenant's key, so it limits each tenant to some
// hundred MB of tables, and to a fraction of a second of set-up work between heartbeats.
constexpr uint64_t kMaxConnectionsInAgent = 1 << 14;
constexpr uint64_t kMaxChildStatesInAgent = uint64_t{1} << 25;
constexpr uint64_t kChildStatesPerEmptySlot = 64;

}  // namespace

JobTable::JobTable(const Fabric& fabric, Pool& pool, Cores& cores, bool is_agent)
    : fabric_(fabric), pool_(pool), cores_(cores), is_agent_(is_agent) {
  while (running_.size() < cores.size())
    running_.emplace_back(pool, cores.ports(static_cast<CoreId>(running_.size())), is_agent);
}

template <class Test>
void JobTable::remove_if(Test test) {
  std::erase_if(entries_, [&](const auto& each) {
    const Entry& entry = each.second;
    if (!test(entry)) return false;
    if (entry.aggregator != nullptr)
      cores_.visit(core_of(entry), [&] { running_on(core_of(entry)).stop(entry.key()); });
    return true;
  });
}

uint64_t JobTable::Entry::size() const {
  return uint64_t{vertex.lanes} * (plan.span_chunks() + kChildStatesPerEmptySlot) *
         (children + kChildStatesPerEmptySlot);
}

void JobTable::forget(TenantEpoch epoch) {
  remove_if([&](const Entry& entry) { return entry.epoch() == epoch; });
}

control::Installed JobTable::apply_control(const Control& message) {
  if (const auto* const page = std::get_if<control::Install>(&message.body))
    return install(message.tenant, message.token, *page);
  return renew(message.tenant, message.token, std::get<control::Lease>(message.body));
}

control::Installed JobTable::renew(TenantId tenant, Token job, const control::Lease& lease) {
  const TenantEpoch epoch{tenant, lease.epoch};
  const auto vertices = vertices_of(entries_, epoch);
  const bool is_known = !vertices.empty() && vertices.front().second.job == job;
  if (is_known && lease.order == Order::kRemove) {
    forget(epoch);
  } else if (is_known &&
             (lease.order == Order::kWait || std::ranges::distance(vertices) == lease.vertices)) {
    for (auto& [key, entry] : vertices) renew(entry, lease);
    return state_of(epoch, lease.first_lane);
  }
  return {lease.epoch, lease.first_lane};
}

control::Installed JobTable::install(TenantId tenant, Token job, const control::Install& install) {
  const Epoch epoch = install.plan.epoch;
  const VertexKey key{{tenant, epoch}, install.vertex.first_lane};
  uint32_t& highest = highest_epochs_seen_[tenant];
  highest = std::max(highest, std::min(epoch.counter, UINT32_MAX / 4));
  if (const auto refusal = admit(tenant, job, install))
    return {epoch, key.second, *refusal, 0, highest};
  Entry& entry = entries_.at(key);
  std::vector<Branch>& children = entry.vertex.children;
  entry.silent_heartbeats = 0;
  if (install.first_child == children.size() && install.children == entry.children) {
    children.insert(children.end(), install.vertex.children.begin(), install.vertex.children.end());
  }
  return state_of(key.first, key.second);
}

// A restarted controller may reuse an epoch, and a dead one cannot withdraw its plans.
std::optional<State> JobTable::admit(TenantId tenant, Token job, const control::Install& install) {
  const Plan& plan = install.plan;
  const Vertex& vertex = install.vertex;
  const VertexKey key{{tenant, plan.epoch}, vertex.first_lane};
  if (const auto others = vertices_of(entries_, key.first); !others.empty()) {
    const Entry& other = others.front().second;
    Plan running = plan;
    running.start = other.plan.start;
    if (other.job != job || other.layout_hash != install.layout_hash || other.plan != running)
      return State::kEpochTaken;
  }
  if (entries_.contains(key)) return {};
  if (plan.payload_bytes > payload_bytes_for(fabric_.mtu) ||
      (cores_.size() > 1 && vertex.lanes > 1) || fabric_.id_of(install.tenant) != tenant)
    return State::kNoRoom;
  remove_if([&](const Entry& entry) {
    return entry.tenant == tenant && entry.job == job && entry.plan.epoch < plan.epoch;
  });

  Entry entry{tenant,
              job,
              install.layout_hash,
              plan,
              {vertex.first_lane, vertex.lanes, vertex.parent},
              install.children};
  if (is_agent_ && !is_within_agent_limits(entry)) return State::kNoRoom;
  while (entry.accounts.size() < vertex.lanes) {
    auto account = pool_.open_account(install.tenant, fabric_.weight_of(install.tenant));
    if (!account) return State::kNoRoom;
    entry.accounts.push_back(std::move(account));
  }
  if (is_agent_ && pool_.reserved() > most_reserved_for_stages(pool_.capacity()))
    return State::kNoRoom;
  entries_.emplace(key, std::move(entry));
  return {};
}

bool JobTable::is_within_agent_limits(const Entry& entry) {
  uint64_t child_states = entry.size();
  uint64_t connections = entry.connections();
  for (const auto& [key, other] : entries_) {
    if (other.tenant != entry.tenant) continue;
    child_states += other.size();
    connections += other.connections();
  }
  uint64_t& recent = new_connections_[entry.tenant];
  if (child_states > kMaxChildStatesInAgent ||
      std::max(connections, recent + entry.connections()) > kMaxConnectionsInAgent)
    return false;
  recent += entry.connections();
  return true;
}

void JobTable::renew(Entry& entry, const control::Lease& lease) {
  entry.silent_heartbeats = 0;
  if (lease.has_failed && !std::exchange(entry.has_failed, true))
    ++cores_.ports(kMainCore).counters().failures;
  if (lease.order == Order::kRun && entry.aggregator == nullptr &&
      entry.vertex.children.size() == entry.children)
    start(entry, lease.start);
  if (entry.aggregator == nullptr || lease.departed.empty()) return;
  cores_.give_work(core_of(entry), [&] {
    entry.aggregator->retire(lease.departed);
    running_on(core_of(entry)).wake(entry.key());
  });
}

void JobTable::start(Entry& entry, Position position) {
  const CoreId core = core_of(entry);
  const auto adopt = [&](Route& route) {
    route = cores_.route_on(core, route);
    route.tenant = entry.tenant;
  };
  entry.plan.start = position;
  if (entry.vertex.parent) adopt(*entry.vertex.parent);
  for (Branch& child : entry.vertex.children) adopt(child.route);
  auto aggregator = std::make_unique<Aggregator>(entry.plan, entry.vertex,
                                                 std::move(entry.accounts), cores_.ports(core));
  entry.aggregator = aggregator.get();
  cores_.give_work(core, [&] { running_on(core).start(entry.key(), std::move(aggregator)); });
}

control::Installed JobTable::state_of(TenantEpoch epoch, uint16_t first_lane) const {
  control::Installed answer{.epoch = epoch.second, .first_lane = first_lane};
  if (const auto seen = highest_epochs_seen_.find(epoch.first); seen != highest_epochs_seen_.end())
    answer.highest_epoch_seen = seen->second;
  const auto found = entries_.find({epoch, first_lane});
  if (found == entries_.end()) return answer;
  const Entry& entry = found->second;
  answer.children_known = static_cast<uint16_t>(entry.vertex.children.size());
  answer.state = answer.children_known < entry.children ? State::kPartial : State::kReady;
  if (entry.aggregator == nullptr) return answer;
  answer.state = State::kRunning;
  cores_.visit(core_of(entry), [&] {
    answer.report = entry.aggregator->report();
    answer.dispute = entry.aggregator->describe_dispute();
    answer.has_heard_all = !answer.dispute || entry.aggregator->dispute()->has_heard_all();
  });
  for (const auto& later : vertices_of(entries_, epoch, first_lane)) {
    const Entry& each = later.second;
    if (each.aggregator != nullptr) cores_.visit(core_of(each), [&] { report(each, answer); });
  }
  if (answer.dispute) answer.report.uncalled = answer.report.laggards = {};
  return answer;
}

std::vector<LaneView> JobTable::lanes() const {
  std::vector<LaneView> views;
  for (const auto& each : entries_) {
    const Entry& entry = each.second;
    if (entry.aggregator == nullptr) continue;
    cores_.visit(core_of(entry), [&] {
      for (const Lane& lane : entry.aggregator->lanes()) views.push_back(view_of(lane));
    });
  }
  return views;
}

// Adds one vertex to the reply. An agent also reports a peer that has stopped answering, because
// hellos and the controller monitor the paths to a switch, but not every path between two agents.
void JobTable::report(const Entry& entry, control::Installed& answer) const {
  if (entry.vertex.first_lane != answer.first_lane) {
    const control::Report own = entry.aggregator->report();
    answer.report.has_been_reproducible |= own.has_been_reproducible;
    answer.report.chunks_granted += own.chunks_granted;
    add_ranks(answer.report.laggards, own.laggards);
  }
  const Route* const route = is_agent_ && !answer.dispute
                                 ? entry.aggregator->route_cut_off(cut_off_time(fabric_.liveness))
                                 : nullptr;
  if (route == nullptr) return;
  answer.dispute = {Cause::kUnreachable, 0,
                    fmt::format("{} does not answer the agent at {}; check the path between them",
                                to_string(route->remote.ip), to_string(route->local.ip))};
}

bool JobTable::is_hoarding(const Entry& entry) const {
  return entry.aggregator != nullptr && cores_.ask(core_of(entry), [&] {
    return entry.aggregator->is_hoarding_for(cut_off_time(fabric_.liveness) +
                                             std::chrono::seconds(1));
  });
}

Time JobTable::age_leases(Time now) {
  if (entries_.empty() && new_connections_.empty()) return kNever;
  if (now < next_ageing_) return next_ageing_;
  for (auto& [key, entry] : entries_) ++entry.silent_heartbeats;
  new_connections_.clear();
  remove_if([&](const Entry& entry) {
    return entry.silent_heartbeats > lease_heartbeats(fabric_.liveness) ||
           (fabric_.has_keys() && is_hoarding(entry));
  });
  return next_ageing_ = now + kHeartbeatInterval;
}

Time JobTable::transmit(Time now) {
  const Time next_ageing = age_leases(now);
  return std::min(next_ageing, running_.front().transmit(now));
}

}  // namespace weir
