// One port's egress queues. Control has strict priority, and the others are fair-queued by bytes.
#pragma once

#include <array>
#include <optional>

#include "common/base/fixed_queue.h"
#include "common/wire/engine.h"

namespace weir {

// One queue for each class of forwarded frames, and two for the switch's own results.
enum class Queue : uint8_t { kControl, kLossless, kLossy, kOwnLossless, kOwnLossy };

constexpr Queue queue_for(TrafficClass traffic) { return static_cast<Queue>(traffic); }

struct QueuedFrame {
  Packet frame;
  PortId from{};
  uint32_t charge = 0;  // against the shared buffer
};

class Egress {
 public:
  void push(Queue queue, QueuedFrame queued);

  // The next queue to serve, if any may send. A PFC pause stops both lossless queues.
  std::optional<Queue> choose(bool is_paused) const;
  QueuedFrame pop(Queue queue);

  size_t frames() const { return frames_; }
  size_t frames(Queue queue) const { return at(queue).queued.size(); }
  uint64_t bytes(Queue queue) const { return at(queue).bytes; }
  uint64_t charge(Queue queue) const { return at(queue).charge; }
  uint64_t bytes() const;

 private:
  struct Fifo {
    FixedQueue<QueuedFrame> queued{1};
    uint64_t bytes = 0;
    uint64_t charge = 0;
    uint64_t served = 0;
  };

  Fifo& at(Queue queue) { return fifos_[static_cast<size_t>(queue)]; }
  const Fifo& at(Queue queue) const { return fifos_[static_cast<size_t>(queue)]; }

  std::array<Fifo, 5> fifos_;
  size_t frames_ = 0;
  // Virtual time, in bytes. A queue that was empty or paused resumes from here, with no credit.
  uint64_t virtual_time_ = 0;
};

}  // namespace weir
