// What the planner predicts for a job.
#pragma once

#include <map>

#include "common/control/layout.h"
#include "common/control/stage.h"

namespace weir {

// What keeps a job from going faster.
struct Bottleneck {
  enum class Kind : uint8_t { kNone, kLink, kPool, kQuota, kWindow };

  Kind kind = Kind::kNone;
  NodeId node{};  // the owner of the pool or quota, or the link's sender
  NodeId peer{};  // the link's receiver

  bool operator==(const Bottleneck&) const = default;
};

struct Placement {
  // None if the job's hosts cannot reach each other, or nothing has room for its reserve.
  std::optional<Layout> layout;
  double bits_per_second = 0;        // of tensor, in a long float32 all-reduce, with all jobs busy
  std::map<NodeId, uint32_t> slots;  // in each switch, at that rate
  Bottleneck bottleneck;

  // These two are empty for a job that keeps its layout.
  std::vector<Stage> stages;
  std::vector<Estimate> estimates;

  bool operator==(const Placement&) const = default;
};

}  // namespace weir
