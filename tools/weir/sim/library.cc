#include "tools/weir/sim/library.h"

#include <cstdlib>

#include "common/base/error.h"

namespace weir::sim {
namespace {

// CPUs are not simulated, but a job on one host would otherwise take no time at all.
constexpr Duration kHostStageTime = std::chrono::nanoseconds(200);

// Unlike a vector, calloc leaves alone the many pages that are never used.
class HeapSegment final : public SegmentMemory {
 public:
  explicit HeapSegment(size_t bytes) : memory_(std::calloc(bytes + kCacheLineBytes, 1), std::free) {
    if (!memory_) throw Error("a host has too many ranks of one job to be simulated");
  }

  uint8_t* data() const override {
    return std::bit_cast<uint8_t*>(
        round_up(std::bit_cast<uint64_t>(memory_.get()), kCacheLineBytes));
  }

 private:
  std::unique_ptr<void, void (*)(void*)> memory_;
};

RegionOffset location_of(const uint8_t* data) { return {.offset = std::bit_cast<uint64_t>(data)}; }

}  // namespace

void Library::start() {
  setup_ =
      engine_.join_host(member_, [](size_t bytes) { return std::make_unique<HeapSegment>(bytes); });
  const auto group = member_.host_group();
  segment_.emplace(setup_, group != nullptr ? group->memory().data() : nullptr);
  if (setup_.has_stage) stage_ = std::make_unique<HostStage>(setup_, *segment_, rank_, *this);
  messenger_.emplace(setup_, *segment_, rank_, *this);
}

bool Library::poll(Time now) {
  now_ = now;
  if (!messenger_ && member_.has_started()) start();
  if (!messenger_) return false;
  bool worked = member_.serve_host(now).has_worked;
  if (now >= busy_until_) busy_until_ = kNever;
  if (stage_ && busy_until_ == kNever) worked |= stage_->advance(now);
  worked |= messenger_->advance(completed(), now);
  return std::exchange(has_raised_, false) || worked;
}

Time Library::deadline() const {
  if (busy_until_ != kNever) return busy_until_;
  return std::min(stage_ ? stage_->deadline() : kNever,
                  messenger_ ? messenger_->deadline() : kNever);
}

void Library::stop_lending() {
  if (segment_ && setup_.has_segment()) segment_->close(setup_.place_of(rank_));
}

void Library::close(Departure departure) {
  stop_lending();
  member_.close(departure);
}

void Library::post(const Collective& collective, bool is_shared, Time now) {
  if (!stage_) return member_.post(collective, now);
  const Loan loan{location_of(collective.input), location_of(collective.output)};
  stage_->post(collective, is_shared && !collective.staging ? std::optional(loan) : std::nullopt);
  if (!setup_.has_uplink && busy_until_ == kNever) busy_until_ = now + kHostStageTime;
}

void Library::post(TransferId id, const Transfer& transfer, bool is_shared, Time now) {
  if (!messenger_ || !messenger_->reaches(transfer.peer)) return member_.post(id, transfer, now);
  messenger_->post(id, transfer,
                   is_shared ? std::optional(location_of(transfer.data)) : std::nullopt, now);
}

std::optional<TransferId> Library::take_finished() {
  const auto id = messenger_ ? messenger_->take_finished() : std::nullopt;
  return id ? id : member_.take_finished();
}

}  // namespace weir::sim
