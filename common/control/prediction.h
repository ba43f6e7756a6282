// What the planner predicts for a job: its rate, bottleneck, stages and all-reduce times.
#pragma once

#include <map>

#include "common/control/layout.h"

namespace weir {

// What keeps a job from going faster.
struct Bottleneck {
  enum class Kind : uint8_t { kNone, kLink, kPool, kQuota, kWindow };

  Kind kind = Kind::kNone;
  NodeId node{};  // the owner of the pool or quota, or the link's sender
  NodeId peer{};  // the link's receiver

  bool operator==(const Bottleneck&) const = default;
};

// A reduce-scatter on the way up and an all-gather on the way down, or one in-network all-reduce.
struct Stage {
  enum class Medium : uint8_t { kSharedMemory, kSwitches, kAgents, kBoth };

  std::string level;  // the group that the stage sums over: "host", "rack" and so on
  Medium medium = Medium::kSharedMemory;
  unsigned senders = 0;  // in its largest group
  double latency_seconds = 0;
  std::optional<double> bits_per_second;  // of tensor, if its links carried nothing else

  bool operator==(const Stage&) const = default;
};

// The predicted time of a float32 all-reduce of `bytes`.
struct Estimate {
  uint64_t bytes = 0;
  double flat_seconds = 0;
  std::optional<double> staged_seconds;  // if the job can have stages

  bool operator==(const Estimate&) const = default;
};

struct Placement {
  // Empty if the job's hosts cannot reach each other, or no pool has room for its reserve.
  std::optional<Layout> layout;
  double bits_per_second = 0;        // of tensor, in a long float32 all-reduce, with all jobs busy
  std::map<NodeId, uint32_t> slots;  // in each switch, at that rate
  Bottleneck bottleneck;

  // Both are empty for a running job that keeps its layout.
  std::vector<Stage> stages;
  std::vector<Estimate> estimates;

  bool operator==(const Placement&) const = default;
};

}  // namespace weir
