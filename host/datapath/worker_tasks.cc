#include "host/datapath/worker_tasks.h"

#include "common/base/turns.h"

namespace weir {

void WorkerTasks::add(QueuePair queue_pair, WorkerTask& task) {
  const size_t index = index_of(queue_pair);
  by_queue_pair_.resize(std::max(by_queue_pair_.size(), index + 1));
  by_queue_pair_[index] = tasks_.emplace_back(&task);
}

void WorkerTasks::remove(WorkerTask& task) {
  std::ranges::replace(by_queue_pair_, &task, nullptr);
  std::erase(tasks_, &task);
}

void WorkerTasks::receive(RxPacket& packet, Time now) {
  const size_t index = index_of(packet.queue_pair);
  if (index >= by_queue_pair_.size() || by_queue_pair_[index] == nullptr)
    return counters_.drop(Drop::kStale);
  by_queue_pair_[index]->receive(packet, now);
}

Time WorkerTasks::transmit(Time now) {
  Time deadline = kNever;
  take_turns(tasks_, counters_.chunks_sent, [&](WorkerTask* task) {
    deadline = std::min(deadline, task->transmit(now));
    return true;
  });
  return deadline;
}

HostCores::HostCores(Workers* workers, Ports& ports, const MainCore& main_core)
    : Cores(workers, ports, main_core) {
  for (size_t core = 1; core < size(); ++core)
    tasks_.emplace_back(this->ports(static_cast<CoreId>(core)).counters());
}

}  // namespace weir
