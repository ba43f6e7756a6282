// One simulated rank: it follows its script against a real host core.
#pragma once

#include <deque>
#include <functional>

#include "host/core/host_core.h"
#include "tools/sim/checkers.h"
#include "tools/sim/events.h"
#include "tools/sim/scenario.h"

namespace weir::sim {

class Application {
 public:
  // `wake_host` runs the rank's node at a given time.
  Application(const JobScript& job, Rank rank, uint64_t job_seed, ResultChecker& checker,
              std::function<void(Time)> wake_host);

  // Returns whether it did anything that the core has yet to act on.
  bool serve(HostCore& core, Time now);
  void lose_agent(Time now);

  const RankOutcome& outcome() const { return outcome_; }
  uint64_t fingerprint() const;

 private:
  struct Tensors {
    std::vector<uint8_t> input;
    std::vector<uint8_t> output;  // empty when in place

    std::vector<uint8_t>& result() { return output.empty() ? input : output; }
  };

  void collect(Time now);
  bool post(Time now);
  void end(Departure departure, Time now);
  uint64_t seed_of(size_t call) const { return derive_seed(job_seed_, call); }

  const JobScript& job_;
  const RankScript& script_;
  Rank rank_;
  uint64_t job_seed_;
  ResultChecker& checker_;
  std::function<void(Time)> wake_host_;
  Member* member_ = nullptr;
  // Freed as soon as the core is done with them, so that a sanitizer sees any later touch.
  std::deque<Tensors> in_flight_;
  std::optional<Time> computing_until_;
  RankOutcome outcome_;
};

}  // namespace weir::sim
