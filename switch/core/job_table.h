// The switch's data plane: its pool, its jobs' aggregators, and the queue pairs that lead to them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/controller/data_plane.h"
#include "common/fabric/fabric.h"
#include "common/pool/pool.h"

namespace weir {

class JobTable final : public DataPlane {
 public:
  JobTable(Fabric fabric, const Switch& self, Ports& ports);

  std::vector<QueuePair> install(const Plan& plan, const std::string& tenant,
                                 std::vector<Route> children) override;
  void start(Epoch epoch) override;
  void retire(Epoch epoch, Rank rank) override;
  void remove(Epoch epoch) override;
  const Aggregator* find(Epoch epoch) const override;

  void receive(Message& message, Time now);
  Time transmit(Time now);

  const Pool& pool() const { return pool_; }

 private:
  struct Entry {
    Plan plan;
    std::vector<Route> children;
    std::vector<QueuePair> queue_pairs;
    std::vector<std::unique_ptr<SlotAccount>> accounts;  // until the aggregator takes them
    std::unique_ptr<Aggregator> aggregator;
    bool is_ready = false;
  };

  struct Edge {
    Entry* job = nullptr;
    Rank rank = 0;
  };

  QueuePair open_edge(Edge edge);
  void wake(Entry& job);

  Pool pool_;
  Fabric fabric_;
  Ports& ports_;
  std::map<Epoch, Entry> jobs_;
  std::vector<Edge> edges_;  // by queue pair
  std::vector<QueuePair> free_queue_pairs_;
  // Only these jobs are visited, so the cost of a packet does not grow with the number of jobs.
  std::vector<Entry*> ready_;
  Time deadline_ = kNever;
};

}  // namespace weir
