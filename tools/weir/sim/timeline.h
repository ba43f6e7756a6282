// What a run records over time. Recording is passive, so it does not change the trace.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "common/base/time.h"

namespace weir::sim {

// A quantity over time, in a bounded number of equal steps. When a run outgrows them, adjacent
// steps merge, so the run's length need not be known in advance.
class Series {
 public:
  // Each step holds the sum of what was added in it, or the highest level that was set.
  enum class Kind : uint8_t { kSum, kPeak };

  static constexpr size_t kMaxSteps = 512;

  Series() = default;
  explicit Series(Kind kind) : kind_(kind) {}

  // Spreads the amount evenly over the time.
  void add(double amount, Time from, Time until);
  // The level holds until the next one.
  void set(double level, Time now);
  // Cuts or pads to this length. Series that end together have the same steps.
  void finish(Time end);

  Duration step() const { return step_; }
  const std::vector<double>& values() const { return values_; }
  double sum() const;
  double peak() const;

 private:
  size_t index_at(Time time) const { return static_cast<size_t>(time.time_since_epoch() / step_); }
  void reach(Time time);

  Kind kind_ = Kind::kSum;
  Duration step_ = std::chrono::microseconds(1);
  std::vector<double> values_;
  double level_ = 0;
};

// One direction of a link.
struct PortTimeline {
  Series wire_bytes;
  Series queued_bytes{Series::Kind::kPeak};
};

struct NodeTimeline {
  Series slots_in_use{Series::Kind::kPeak};
  Series slots_committed{Series::Kind::kPeak};
  Series paused_seconds;  // summed over its ports
};

struct Timeline {
  std::vector<std::array<PortTimeline, 2>> links;  // by the side that sends
  std::map<std::string, NodeTimeline> nodes;
};

}  // namespace weir::sim
