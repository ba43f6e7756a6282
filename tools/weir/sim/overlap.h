// What each job gets done while all of them run. Rates over whole runs would flatter the slow jobs,
// which have the fabric to themselves at the end.
#pragma once

#include <algorithm>
#include <deque>
#include <optional>

#include "tools/weir/sim/application.h"

namespace weir::sim {

// Measures each job's progress while all jobs are running. Rates over whole runs would flatter the
// slow jobs, which have the fabric to themselves at the end.
class OverlapWatch {
 public:
  // Call this after each event at a host. Rank 0's progress stands for its job's.
  void observe(const std::deque<std::deque<Application>>& jobs, Time now) {
    if (has_ended_) return;
    const auto has_begun = [](const auto& ranks) { return ranks[0].calls_done() > 0; };
    const auto has_ended = [](const auto& ranks) { return ranks[0].outcome().ended.has_value(); };
    has_ended_ = std::ranges::any_of(jobs, has_ended);
    if (!began_ && !has_ended_ && std::ranges::all_of(jobs, has_begun)) {
      began_ = now;
      for (const auto& ranks : jobs) calls_before_.push_back(ranks[0].calls_done());
    }
    if (!began_ || !has_ended_) return;
    overlap_.lasted = now - *began_;
    for (size_t job = 0; job < jobs.size(); ++job) {
      overlap_.calls.push_back(jobs[job][0].calls_done() - calls_before_[job]);
    }
  }

  const Overlap& overlap() const { return overlap_; }

 private:
  std::optional<Time> began_;
  std::vector<double> calls_before_;
  bool has_ended_ = false;
  Overlap overlap_;
};

}  // namespace weir::sim
