#include "switch/datapath/egress.h"

#include <algorithm>

namespace weir {

void Egress::push(Queue queue, Waiting waiting) {
  Line& line = at(queue);
  line.bytes += waiting.frame.size();
  line.charge += waiting.charge;
  line.waiting.push_growing(std::move(waiting));
  ++frames_;
}

std::optional<Queue> Egress::choose(bool is_paused) const {
  if (frames(Queue::kControl) > 0) return Queue::kControl;
  std::optional<Queue> chosen;
  for (const Queue queue : {Queue::kOwn, Queue::kLossless, Queue::kLossy}) {
    if (frames(queue) == 0 || (is_paused && queue != Queue::kLossy)) continue;
    if (!chosen || at(queue).served < at(*chosen).served) chosen = queue;
  }
  return chosen;
}

Waiting Egress::pop(Queue queue) {
  Line& line = at(queue);
  Waiting waiting = line.waiting.pop();
  line.bytes -= waiting.frame.size();
  line.charge -= waiting.charge;
  --frames_;
  if (queue != Queue::kControl) {
    clock_ = std::max(clock_, line.served);
    line.served = clock_ + waiting.frame.size();
  }
  return waiting;
}

uint64_t Egress::bytes() const {
  uint64_t sum = 0;
  for (const Line& line : lines_) sum += line.bytes;
  return sum;
}

}  // namespace weir
