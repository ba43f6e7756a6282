#include "host/client/pipeline.h"

#include <algorithm>

namespace weir {

uint64_t Pipeline::add(Operation operation) {
  if (operation.submission.input.region == kStagingRegion) {
    operation.submission.input.offset = stream_end_;
    stream_end_ += round_up(operation.input.size(), kMaxPayloadBytes);
  }
  open_.push_back({std::move(operation)});
  return end() - 1;
}

bool Pipeline::advance() {
  bool worked = drain();
  worked |= fill();
  worked |= submit();
  return worked;
}

bool Pipeline::drain() {
  bool worked = false;
  for (; !open_.empty(); open_.pop_front(), ++finished_) {
    Open& oldest = open_.front();
    const bool is_complete = channel_.completed() > finished_;
    if (const uint64_t size = oldest.output.size(); size > 0) {
      const uint64_t start = oldest.submission.input.offset;
      const uint64_t ready =
          is_complete ? size : std::clamp(channel_.delivered(), start, start + size) - start;
      const uint64_t done = std::exchange(oldest.drained_bytes, ready);
      channel_.unstage(start + done, oldest.output.subspan(done, ready - done));
      stream_free_ = start + round_up(ready, is_complete ? kMaxPayloadBytes : 1);
      worked |= ready > done;
    }
    if (!is_complete) break;
    worked = true;
  }
  filled_ = std::max(filled_, finished_);
  return worked;
}

// Stops after a piece, so that the agent can start on it.
bool Pipeline::fill() {
  uint64_t budget = kPieceBytes;
  for (; filled_ < end(); ++filled_) {
    Open& next = at(filled_);
    if (next.input.empty()) continue;
    const uint64_t position = next.submission.input.offset + next.staged_bytes;
    const uint64_t room = std::max(stream_free_ + kStagingBytes, position) - position;
    const uint64_t size = std::min({next.input.size() - next.staged_bytes, room, budget});
    if (size > 0) channel_.stage(position, next.input.subspan(next.staged_bytes, size));
    next.staged_bytes += size;
    budget -= size;
    if (next.staged_bytes < next.input.size()) break;
  }
  return budget < kPieceBytes;
}

bool Pipeline::submit() {
  const uint64_t before = channel_.submitted();
  while (channel_.submitted() < end() && channel_.can_submit()) {
    channel_.submit(at(channel_.submitted()).submission);
  }
  return channel_.submitted() > before;
}

void Pipeline::abandon() {
  open_.clear();
  filled_ = finished_;
}

}  // namespace weir
