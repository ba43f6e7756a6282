#include "switch/core/job_table.h"

#include "common/base/turns.h"

namespace weir {
namespace {

using State = control::Installed::State;
using Order = control::Lease::Order;

}  // namespace

JobTable::JobTable(const Fabric& fabric, const Switch& self, Ports& ports)
    : pool_(pool_limits(fabric, self)), fabric_(fabric), ports_(ports) {}

template <class Test>
void JobTable::remove_if(Test test) {
  last_found_ = nullptr;
  std::erase_if(ready_, [&](const Entry* entry) { return test(*entry); });
  std::erase_if(entries_, [&](const auto& each) { return test(each.second); });
}

control::Installed JobTable::obey(const Control& message) {
  if (const auto* const page = std::get_if<control::Install>(&message.body))
    return install(message.token, *page);
  const auto& lease = std::get<control::Lease>(message.body);
  const auto entry = entries_.find({lease.epoch, lease.first_lane});
  if (entry == entries_.end() || entry->second.job != message.token)
    return {lease.epoch, lease.first_lane};
  renew(entry->second, lease);
  return state_of(lease.epoch, lease.first_lane);
}

control::Installed JobTable::install(Token job, const control::Install& install) {
  const Key key{install.plan.epoch, install.vertex.first_lane};
  highest_epoch_seen_ = std::max(highest_epoch_seen_, std::min(key.first.counter, UINT32_MAX / 4));
  if (const auto refusal = admit(job, install))
    return {key.first, key.second, *refusal, 0, highest_epoch_seen_};
  Entry& entry = entries_.at(key);
  std::vector<Branch>& children = entry.vertex.children;
  entry.silent_heartbeats = 0;
  if (install.first_child == children.size() && install.children == entry.children) {
    children.insert(children.end(), install.vertex.children.begin(), install.vertex.children.end());
  }
  return state_of(key.first, key.second);
}

// A restarted controller may reuse an epoch, and a dead one cannot withdraw its plans.
std::optional<State> JobTable::admit(Token job, const control::Install& install) {
  const Plan& plan = install.plan;
  const Vertex& vertex = install.vertex;
  const auto same_epoch = entries_.lower_bound({plan.epoch, 0});
  if (same_epoch != entries_.end() && same_epoch->first.first == plan.epoch &&
      same_epoch->second.job != job) {
    return State::kEpochTaken;
  }
  if (entries_.contains({plan.epoch, vertex.first_lane})) return {};
  if (plan.payload_bytes > payload_bytes_for(fabric_.mtu)) return State::kNoRoom;
  remove_if([&](const Entry& entry) { return entry.job == job && entry.plan.epoch < plan.epoch; });
  Entry entry{job, plan, {vertex.first_lane, vertex.lanes, vertex.parent}, install.children};
  while (entry.accounts.size() < vertex.lanes) {
    auto account = pool_.open_account(install.tenant, fabric_.weight_of(install.tenant));
    if (!account) return State::kNoRoom;
    entry.accounts.push_back(std::move(account));
  }
  entries_.emplace(Key{plan.epoch, vertex.first_lane}, std::move(entry));
  ready_.reserve(entries_.size());
  return {};
}

void JobTable::renew(Entry& entry, const control::Lease& lease) {
  if (lease.order == Order::kRemove)
    return remove_if([&](const Entry& each) { return &each == &entry; });
  entry.silent_heartbeats = 0;
  if (lease.order == Order::kRun && !entry.aggregator &&
      entry.vertex.children.size() == entry.children) {
    entry.plan.start = lease.start;
    entry.aggregator =
        std::make_unique<Aggregator>(entry.plan, entry.vertex, std::move(entry.accounts), ports_);
    wake(entry);
  }
  if (!entry.aggregator || lease.departed.empty()) return;
  entry.aggregator->retire(lease.departed);
  wake(entry);
}

control::Installed JobTable::state_of(Epoch epoch, uint16_t first_lane) const {
  control::Installed answer{
      .epoch = epoch, .first_lane = first_lane, .highest_epoch_seen = highest_epoch_seen_};
  const auto found = entries_.find({epoch, first_lane});
  if (found == entries_.end()) return answer;
  const Entry& entry = found->second;
  answer.children_known = static_cast<uint16_t>(entry.vertex.children.size());
  answer.state = answer.children_known < entry.children ? State::kPartial : State::kReady;
  if (!entry.aggregator) return answer;
  answer.state = State::kRunning;
  answer.report = entry.aggregator->report();
  answer.dispute = entry.aggregator->describe_dispute();
  if (answer.dispute) {
    answer.has_heard_all = entry.aggregator->dispute()->has_heard_all();
    answer.report.uncalled = answer.report.laggards = {};
  }
  return answer;
}

// The last vertex of the epoch that starts at or before the lane. It checks the lane itself.
JobTable::Entry* JobTable::find(const Header& header) {
  if (last_found_ != nullptr && last_found_->plan.epoch == header.epoch &&
      unsigned{header.lane} - last_found_->vertex.first_lane < last_found_->vertex.lanes) {
    return last_found_;
  }
  auto entry = entries_.upper_bound({header.epoch, header.lane});
  if (entry == entries_.begin() || (--entry)->first.first != header.epoch) return nullptr;
  return last_found_ = &entry->second;
}

void JobTable::receive(Message& message, Time now) {
  Entry* const entry = find(message.envelope.header);
  const size_t child = edge_of(message.envelope.header.epoch, message.queue_pair);
  const bool is_from_parent = child == kParentEdge;
  if (entry == nullptr || !entry->aggregator || (!is_from_parent && child >= entry->children)) {
    return ports_.counters().drop(Drop::kStale);
  }
  is_from_parent ? entry->aggregator->receive_from_parent(message, now)
                 : entry->aggregator->receive(static_cast<Rank>(child), message, now);
  wake(*entry);
}

void JobTable::wake(Entry& entry) {
  if (entry.aggregator && !std::exchange(entry.is_ready, true)) ready_.push_back(&entry);
}

Time JobTable::age_leases(Time now) {
  if (entries_.empty()) return kNever;
  if (now < next_ageing_) return next_ageing_;
  for (auto& [key, entry] : entries_) ++entry.silent_heartbeats;
  remove_if([](const Entry& entry) { return entry.silent_heartbeats > kLeaseHeartbeats; });
  return next_ageing_ = now + kHeartbeatInterval;
}

Time JobTable::transmit(Time now) {
  const Time next_ageing = age_leases(now);
  if (now >= deadline_) {
    deadline_ = kNever;
    for (auto& [key, entry] : entries_) wake(entry);
  }
  const uint32_t committed = pool_.committed();
  take_turns(ready_, ports_.counters().chunks_sent, [&](Entry* entry) {
    deadline_ = std::min(deadline_, entry->aggregator->transmit(now));
    entry->is_ready = entry->aggregator->is_blocked();
    return entry->is_ready;
  });
  // Blocked jobs go again at once if slots came back behind them.
  return !ready_.empty() && pool_.committed() != committed ? now : std::min(deadline_, next_ageing);
}

}  // namespace weir
