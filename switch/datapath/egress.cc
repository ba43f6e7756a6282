#include "switch/datapath/egress.h"

#include <algorithm>

namespace weir {

void Egress::push(Queue queue, QueuedFrame queued) {
  Fifo& fifo = at(queue);
  fifo.bytes += queued.frame.size();
  fifo.charge += queued.charge;
  fifo.queued.push_growing(std::move(queued));
  ++frames_;
}

std::optional<Queue> Egress::choose(bool is_paused) const {
  if (frames(Queue::kControl) > 0) return Queue::kControl;
  std::optional<Queue> chosen;
  for (const Queue queue :
       {Queue::kOwnLossless, Queue::kOwnLossy, Queue::kLossless, Queue::kLossy}) {
    const bool is_lossy = queue == Queue::kLossy || queue == Queue::kOwnLossy;
    if (frames(queue) == 0 || (is_paused && !is_lossy)) continue;
    if (!chosen || at(queue).served < at(*chosen).served) chosen = queue;
  }
  return chosen;
}

QueuedFrame Egress::pop(Queue queue) {
  Fifo& fifo = at(queue);
  QueuedFrame queued = fifo.queued.pop();
  fifo.bytes -= queued.frame.size();
  fifo.charge -= queued.charge;
  --frames_;
  if (queue != Queue::kControl) {
    virtual_time_ = std::max(virtual_time_, fifo.served);
    fifo.served = virtual_time_ + queued.frame.size();
  }
  return queued;
}

uint64_t Egress::bytes() const {
  uint64_t sum = 0;
  for (const Fifo& fifo : fifos_) sum += fifo.bytes;
  return sum;
}

}  // namespace weir
