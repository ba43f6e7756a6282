#include "common/wire/fault_injector.h"

namespace weir {
namespace {

constexpr size_t kUncorruptedBytes = 14;

// A reordered frame waits until a few others have passed it, or for this long.
constexpr uint64_t kMaxOvertakers = 8;
constexpr Duration kMaxHoldTime = std::chrono::microseconds(300);
constexpr size_t kMaxHeldFrames = 16;

}  // namespace

void corrupt_frame(Bytes frame, Random& random) {
  if (frame.size() <= kUncorruptedBytes) return;
  const size_t position = kUncorruptedBytes + random.below(frame.size() - kUncorruptedBytes);
  frame[position] ^= static_cast<uint8_t>(1U << random.below(8));
}

FaultInjector::FaultInjector(const Faults& faults, uint64_t seed, Buffers& buffers,
                             Counters& counters)
    : faults_(faults),
      random_(seed),
      buffers_(buffers),
      counters_(counters),
      held_(kMaxHeldFrames),
      ready_(2 * kBurstFrames + kMaxHeldFrames) {}

void FaultInjector::admit(Packet frame, Time now) {
  ++admitted_;
  if (draw_loss()) {
    counters_.drop_on_arrival(Drop::kInjectedLoss);
    return;
  }
  if (random_.chance(faults_.duplicate)) {
    if (Packet copy = copy_to_packet(buffers_, frame.bytes())) {
      ++counters_.received.duplicated;
      pass(std::move(copy), now);
    }
  }
  pass(std::move(frame), now);
  release_due(now);
}

// Gilbert's two-state model: one probability starts a burst of losses, and another continues it.
bool FaultInjector::draw_loss() {
  const double loss = faults_.loss;
  const double continues = 1 - 1 / faults_.burst;
  if (loss == 0 || continues <= loss) return random_.chance(loss);
  lost_last_ = random_.chance(lost_last_ ? continues : loss / (faults_.burst * (1 - loss)));
  return lost_last_;
}

void FaultInjector::pass(Packet frame, Time now) {
  if (random_.chance(faults_.corrupt)) corrupt_frame(frame.bytes(), random_);
  if (random_.chance(faults_.reorder) && !held_.full()) {
    const uint64_t overtakers = 1 + random_.below(kMaxOvertakers);
    held_.push({std::move(frame), admitted_ + overtakers, now + kMaxHoldTime});
  } else {
    ready_.push(std::move(frame));
  }
}

void FaultInjector::release_due(Time now) {
  while (!held_.empty() &&
         (held_.front().until_admitted <= admitted_ || held_.front().until <= now)) {
    ready_.push(held_.pop().frame);
  }
}

size_t FaultInjector::take(std::span<Packet> frames, Time now) {
  release_due(now);
  size_t taken = 0;
  while (taken < frames.size() && !ready_.empty()) frames[taken++] = ready_.pop();
  return taken;
}

Time FaultInjector::deadline() const {
  if (!ready_.empty()) return Time{};
  return held_.empty() ? kNever : held_.front().until;
}

}  // namespace weir
