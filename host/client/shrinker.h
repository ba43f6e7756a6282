// Drives the shrinking of one communicator. Safe from any thread.
#pragma once

#include "host/call/shrink.h"
#include "host/client/communicator.h"

namespace weir {

class Shrinker final : private ShrinkDriver {
 public:
  struct Successor {
    std::shared_ptr<Communicator> communicator;
    control::Verdict verdict;
  };

  explicit Shrinker(std::shared_ptr<Communicator> old) : old_(std::move(old)) {}

  // Empty if the time ran out first; a later call goes on from there. If it throws, this rank is
  // no survivor.
  std::optional<Successor> run(const Ranks& unawaited, Time deadline);

 private:
  bool advance(const Ranks& unawaited, Time now);
  void vote(const control::Vote& vote) override { old_->vote(vote); }
  void join(const Ranks& survivors, uint64_t salt) override;
  Joining joining() override;

  std::shared_ptr<Communicator> old_;
  std::mutex mutex_;
  std::optional<Shrink> shrink_;
  std::shared_ptr<Communicator> new_;
  std::optional<StatusError> end_;  // why it cannot be run again
};

}  // namespace weir
