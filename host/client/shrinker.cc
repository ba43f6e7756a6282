#include "host/client/shrinker.h"

#include <thread>

#include "common/os/clock.h"

namespace weir {
namespace {

// News comes from two jobs, each with a bell of its own, so this polls. It naps for longer once
// it seems that some rank is still computing.
constexpr Duration kShortestNap = std::chrono::microseconds(200);
constexpr Duration kLongestNap = std::chrono::milliseconds(10);

}  // namespace

std::optional<Shrinker::Successor> Shrinker::run(const Ranks& unawaited, Time deadline) {
  const std::lock_guard lock(mutex_);
  if (end_) throw StatusError(*end_);
  try {
    Time last_work = monotonic_now();
    for (Time now = last_work; !shrink_ || !shrink_->is_done(); now = monotonic_now()) {
      if (advance(unawaited, now)) {
        last_work = now;
      } else if (now >= deadline) {
        return {};
      } else {
        std::this_thread::sleep_for(std::clamp((now - last_work) / 8, kShortestNap, kLongestNap));
      }
    }
  } catch (...) {
    end_ = StatusError(WEIR_ERROR_INVALID, "shrinking this communicator has failed already");
    new_.reset();
    old_->close(true);
    throw;
  }
  end_ = StatusError(WEIR_ERROR_INVALID, "this communicator has been shrunk already");
  return Successor{std::move(new_), shrink_->verdict()};
}

bool Shrinker::advance(const Ranks& unawaited, Time now) {
  if (shrink_) {
    const bool has_worked = shrink_->advance(old_->survivors(now), now);
    if (shrink_->failure()) throw StatusError(*shrink_->failure());
    return has_worked;
  }
  const std::optional<Failure> cause = old_->stand_by(now);
  if (!cause) return false;
  const control::Vote first{.finished = old_->finished_collectives(), .unawaited = unawaited};
  ShrinkDriver& driver = *this;
  shrink_.emplace(old_->rank(), old_->size(), *cause, first, old_->settings().timeout, driver, now);
  return true;
}

void Shrinker::join(const Ranks& survivors, uint64_t salt) {
  if (new_) new_->close(true);
  new_ = std::make_shared<Communicator>(old_->settings_of_subgroup(survivors, salt));
}

// Only a failure that another rank may have caused is worth another attempt.
ShrinkDriver::Joining Shrinker::joining() {
  try {
    return new_->wait_until_started(Time()) ? Joining::kStarted : Joining::kPending;
  } catch (const StatusError& error) {
    const weir_status status = error.status();
    if (status != WEIR_ERROR_PEER && status != WEIR_ERROR_ABORTED && status != WEIR_ERROR_TIMEOUT)
      throw;
    return Joining::kFailed;
  }
}

}  // namespace weir
