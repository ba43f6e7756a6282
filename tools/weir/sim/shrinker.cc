#include "tools/weir/sim/shrinker.h"

namespace weir::sim {

Shrinker::Shrinker(HostEngine& engine, JoinRequest request, Library& old, uint64_t finished,
                   Time now)
    : engine_(engine),
      old_request_(std::move(request)),
      new_request_(old_request_),
      old_(old),
      now_(now),
      shrink_(old_request_.rank, old_request_.ranks, *old.member().failure(),
              {.finished = finished}, old_request_.timeout, *this, now) {}

bool Shrinker::advance(Time now) {
  now_ = now;
  return shrink_.advance(old_.member().membership().survivors(), now);
}

std::optional<Failure> Shrinker::failure() const {
  if (shrink_.failure() || !old_.member().membership().is_over()) return shrink_.failure();
  return Failure{Cause::kUnreachable, 0, "the controller is gone"};
}

void Shrinker::join(const Ranks& survivors, uint64_t salt) {
  if (new_) new_->close(Departure::kAborted);
  new_request_.job =
      name_of_subgroup(old_request_.job, old_.member().first_epoch(), salt, survivors);
  new_request_.rank =
      static_cast<Rank>(std::ranges::find(survivors, old_request_.rank) - survivors.begin());
  new_request_.ranks = static_cast<uint16_t>(survivors.size());
  new_ = std::make_unique<Library>(engine_, new_request_, now_);
}

ShrinkDriver::Joining Shrinker::joining() {
  new_->poll(now_);
  if (new_->member().has_started()) return Joining::kStarted;
  return new_->member().failure() != nullptr ? Joining::kFailed : Joining::kPending;
}

}  // namespace weir::sim
