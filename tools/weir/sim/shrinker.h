// Drives a simulated rank's Shrink, as libweir does.
#pragma once

#include "host/call/shrink.h"
#include "tools/weir/sim/library.h"

namespace weir::sim {

class Shrinker final : public ShrinkDriver {
 public:
  // `request` is the one that `old` joined with. Its job must have started, and failed.
  Shrinker(HostEngine& engine, JoinRequest request, Library& old, uint64_t finished, Time now);

  // Returns whether it did anything.
  bool advance(Time now);
  const Shrink& shrink() const { return shrink_; }
  std::optional<Failure> failure() const;

  // Of the survivors' job. The caller must take the library, and close it.
  const JoinRequest& request() const { return new_request_; }
  std::unique_ptr<Library> take_library() { return std::move(new_); }

  void vote(const control::Vote& vote) override { old_.vote(vote); }
  void join(const Ranks& survivors, uint64_t salt) override;
  Joining joining() override;

 private:
  HostEngine& engine_;
  JoinRequest old_request_;
  JoinRequest new_request_;
  Library& old_;
  std::unique_ptr<Library> new_;
  Time now_;
  Shrink shrink_;
};

}  // namespace weir::sim
