// What an agent's worker cores do for its ranks: each runs some of a rank's lanes and some of its
// messages.
#pragma once

#include <deque>
#include <vector>

#include "common/aggregator/worker_engine.h"

namespace weir {

// One core's share of the work behind one of a rank's queue pairs.
class WorkerTask {
 public:
  virtual ~WorkerTask() = default;
  virtual void receive(RxPacket& packet, Time now) = 0;
  // Returns the next deadline.
  virtual Time transmit(Time now) = 0;
};

// All the tasks of one worker core, which owns this object.
class alignas(kCacheLineBytes) WorkerTasks {
 public:
  explicit WorkerTasks(Counters& counters) : counters_(counters) {}

  void add(QueuePair queue_pair, WorkerTask& task);
  void remove(WorkerTask& task);

  void receive(RxPacket& packet, Time now);
  Time transmit(Time now);

 private:
  Counters& counters_;
  std::vector<WorkerTask*> tasks_;
  std::vector<WorkerTask*> by_queue_pair_;
};

// An agent's cores, as its main core sees them.
class HostCores : public Cores {
 public:
  HostCores(Workers* workers, Ports& ports, const MainCore& main_core);

  WorkerTasks& tasks_of(CoreId core) { return tasks_[index_of(core) - 1]; }
  void start(CoreId core, QueuePair queue_pair, WorkerTask& task) {
    give_work(core, [&] { tasks_of(core).add(queue_pair, task); });
  }
  // Once this returns, the task is the main core's. It may have been stopped before.
  void stop(CoreId core, WorkerTask& task) {
    visit(core, [&] { tasks_of(core).remove(task); });
  }

 private:
  std::deque<WorkerTasks> tasks_;  // from the second core on
};

}  // namespace weir
