// One simulated rank: it follows its script against a real HostEngine.
#pragma once

#include <deque>
#include <functional>

#include "tools/weir/sim/events.h"
#include "tools/weir/sim/library.h"
#include "tools/weir/sim/task.h"

namespace weir::sim {

class Application {
 public:
  // `wake_host` runs the rank's node at a given time.
  Application(const JobScript& job, Stages default_stages, Rank rank, uint64_t job_seed,
              ResultChecker& checker, std::function<void(Time)> wake_host);

  // Returns whether the rank did anything that the engine has yet to act on.
  bool serve(HostEngine& engine, Time now);
  void lose_agent(Time now);

  Duration start() const { return script_.start; }
  const RankOutcome& outcome() const { return outcome_; }
  // The completed calls, plus the delivered fraction of the oldest open call.
  double calls_done() const;
  uint64_t fingerprint() const;

 private:
  void wake_library_at(Time time);
  void collect(Time now);
  bool post(Time now);
  bool advance_stream();
  Task& add_task(const Call& call);
  void end(Departure departure, Time now);
  uint64_t seed_of_next_message(Side side, std::optional<Rank> peer, uint32_t tag);

  const JobScript& job_;
  const RankScript& script_;
  std::vector<std::vector<uint32_t>> hosts_;  // as RanksByHost
  Rank rank_;
  uint64_t job_seed_;
  ResultChecker& checker_;
  std::function<void(Time)> wake_host_;
  std::unique_ptr<Library> library_;
  Time library_due_ = kNever;
  // Tasks are freed as soon as the engine is done with them, so a sanitizer sees any later access.
  std::deque<Task> in_flight_;
  std::map<TransferId, Task*> transfers_;
  std::map<std::tuple<Side, std::optional<Rank>, uint32_t>, uint64_t> messages_;
  uint64_t collectives_ = 0;
  uint64_t stream_end_ = 0;
  uint64_t staged_ = 0;
  std::optional<Time> computing_until_;
  RankOutcome outcome_;
};

}  // namespace weir::sim
