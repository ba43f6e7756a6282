// Runs the load generator through one load after another, and measures each, on the main core.
#pragma once

#include <functional>

#include "common/daemon/daemon.h"
#include "tools/lab/players.h"

namespace weir::lab {

// Counters at one moment, or the difference between two such readings.
struct Reading {
  Duration time{};
  Tally tally;
  uint64_t retransmits = 0;
  uint64_t own_busy_ns = 0;
  // Zero unless the switch's status socket is in this fabric's folder.
  uint64_t switch_busy_ns = 0;
  uint64_t switch_results = 0;

  Reading operator-(const Reading& earlier) const;
};

class Sweep final : public Service {
 public:
  using Report = std::function<void(const Load&, const Reading&)>;

  Sweep(const DaemonOptions& options, Workers& workers, Players& players, std::vector<Load> loads,
        Duration length, Report report);

  // Raises SIGTERM after the last load. Throws an Error if results are wrong or stop coming.
  bool poll(Time now) override;
  bool is_finished() const { return next_load_ == loads_.size(); }

 private:
  enum class Phase : uint8_t { kIdle, kStarting, kWarming, kMeasuring, kLeaving };

  const Load& load() const { return loads_[next_load_]; }
  void enter(Phase phase, Time now);
  void start(Time now);
  bool must_start_again(Time now) const;
  void advance(Time now);
  void watch_progress(Time now);
  Reading read() const;

  const DaemonOptions& options_;
  Workers& workers_;
  Players& players_;
  std::vector<Load> loads_;
  Duration length_;
  Report report_;
  size_t next_load_ = 0;
  Phase phase_ = Phase::kIdle;
  Time load_began_{};
  Time phase_began_{};
  Time next_check_{};
  Time last_answer_{};
  uint64_t results_seen_ = 0;
  Reading first_;
};

}  // namespace weir::lab
