// One rank's part in shrinking a failed job to its survivors. For one thread at a time.
//
// The ranks vote in rounds, and the old job's controller decides each round once, so all hear the
// same verdict. The first says who has survived. Those ranks join a new job, and vote on whether
// that worked. If it did not for all of them, as when one has died meanwhile, that verdict's
// survivors try again. So either all go on in one new job, or none does.
#pragma once

#include "common/wire/control.h"

namespace weir {

// The name that each rank derives alone for a job of some of its parent job's ranks, in their new
// order. `salt` tells apart the jobs of the same ranks, and the epoch the parent's runs.
std::string name_of_subgroup(const std::string& parent, Epoch first_epoch, uint64_t salt,
                             std::span<const Rank> ranks);

class ShrinkDriver {
 public:
  enum class Joining : uint8_t { kPending, kStarted, kFailed };

  virtual ~ShrinkDriver() = default;

  virtual void vote(const control::Vote& vote) = 0;
  // Leaves any job of an earlier call, and begins to join a job of these ranks.
  virtual void join(const Ranks& survivors, uint64_t salt) = 0;
  virtual Joining joining() = 0;
};

class Shrink {
 public:
  // `cause` is how the job failed. `first` is the rank's first vote. No round waits for a rank for
  // longer than `timeout`.
  Shrink(Rank rank, uint16_t ranks, const Failure& cause, control::Vote first, Duration timeout,
         ShrinkDriver& driver, Time now);

  // Returns whether it did anything. Call it until `is_done` or `failure`.
  bool advance(const control::Survivors& news, Time now);
  Time deadline() const { return deadline_; }

  bool is_done() const { return state_ == State::kDone; }
  // The verdict that made the driver's latest job.
  const control::Verdict& verdict() const { return verdict_; }
  // The caller must then close the old job, so that the other ranks need not wait for this one.
  const std::optional<Failure>& failure() const { return failure_; }

 private:
  enum class State : uint8_t { kVoting, kJoining, kDone };

  void vote(bool has_joined, Time now);
  bool follow_joining(const Ranks& lost, Time now);
  void take(const control::Verdict& verdict);

  Rank rank_;
  uint16_t ranks_;
  Duration timeout_;
  ShrinkDriver& driver_;
  State state_ = State::kVoting;
  control::Vote vote_;
  control::Verdict verdict_;
  Time deadline_ = kNever;
  unsigned attempts_ = 0;  // with the same survivors
  std::optional<Failure> failure_;
};

}  // namespace weir
