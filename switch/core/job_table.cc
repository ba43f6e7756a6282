#include "switch/core/job_table.h"

#include "common/base/turns.h"

namespace weir {

JobTable::JobTable(Fabric fabric, const Switch& self, Ports& ports)
    : pool_(pool_limits(fabric, self)), fabric_(std::move(fabric)), ports_(ports) {}

std::vector<QueuePair> JobTable::install(const Plan& plan, const std::string& tenant,
                                         std::vector<Route> children) {
  Entry entry{.plan = plan, .children = std::move(children)};
  while (entry.accounts.size() < plan.lanes) {
    auto account = pool_.open_account(tenant, fabric_.weight_of(tenant));
    if (!account) return {};
    entry.accounts.push_back(std::move(account));
  }
  Entry& job = jobs_[plan.epoch] = std::move(entry);
  for (Rank rank = 0; rank < plan.ranks; ++rank) job.queue_pairs.push_back(open_edge({&job, rank}));
  ready_.reserve(jobs_.size());
  return job.queue_pairs;
}

QueuePair JobTable::open_edge(Edge edge) {
  if (free_queue_pairs_.empty()) {
    free_queue_pairs_.push_back(data_queue_pair(edges_.size()));
    edges_.emplace_back();
  }
  const QueuePair queue_pair = free_queue_pairs_.back();
  free_queue_pairs_.pop_back();
  edges_[index_of(queue_pair)] = edge;
  return queue_pair;
}

void JobTable::start(Epoch epoch) {
  Entry& job = jobs_.at(epoch);
  job.aggregator =
      std::make_unique<Aggregator>(job.plan, 0, job.children, std::move(job.accounts), ports_);
  wake(job);
}

void JobTable::retire(Epoch epoch, Rank rank) {
  Entry& job = jobs_.at(epoch);
  if (!job.aggregator) return;
  job.aggregator->retire(rank);
  wake(job);
}

void JobTable::remove(Epoch epoch) {
  const auto job = jobs_.find(epoch);
  if (job == jobs_.end()) return;
  for (const QueuePair queue_pair : job->second.queue_pairs) {
    edges_[index_of(queue_pair)] = {};
    free_queue_pairs_.push_back(queue_pair);
  }
  std::erase(ready_, &job->second);
  jobs_.erase(job);
}

const Aggregator* JobTable::find(Epoch epoch) const {
  const auto job = jobs_.find(epoch);
  return job == jobs_.end() ? nullptr : job->second.aggregator.get();
}

void JobTable::receive(Message& message, Time now) {
  const size_t index = index_of(message.queue_pair);
  const Edge edge = index < edges_.size() ? edges_[index] : Edge{};
  if (edge.job == nullptr || !edge.job->aggregator ||
      edge.job->plan.epoch != message.envelope.header.epoch ||
      edge.job->children[edge.rank].remote.ip != message.reply_route.remote.ip) {
    return ports_.counters().drop(Drop::kStale);
  }
  edge.job->aggregator->receive(edge.rank, message, now);
  wake(*edge.job);
}

void JobTable::wake(Entry& job) {
  if (job.aggregator && !std::exchange(job.is_ready, true)) ready_.push_back(&job);
}

Time JobTable::transmit(Time now) {
  if (now >= deadline_) {
    deadline_ = kNever;
    for (auto& [epoch, job] : jobs_) wake(job);
  }
  const uint32_t committed = pool_.committed();
  take_turns(ready_, ports_.counters().chunks_sent, [&](Entry* job) {
    deadline_ = std::min(deadline_, job->aggregator->transmit(now));
    job->is_ready = job->aggregator->is_blocked();
    return job->is_ready;
  });
  // Blocked jobs go again at once if slots came back behind them.
  return !ready_.empty() && pool_.committed() != committed ? now : deadline_;
}

}  // namespace weir
