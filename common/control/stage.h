// What the planner says about a job's stages.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace weir {

// A reduce-scatter on the way up and an all-gather on the way down, or one in-network all-reduce.
struct Stage {
  enum class Medium : uint8_t { kSharedMemory, kSwitches, kAgents, kBoth };

  std::string level;  // of the groups that it combines into one: "host", "rack" and so on
  Medium medium = Medium::kSharedMemory;
  unsigned senders = 0;  // in its largest group
  double latency_seconds = 0;
  std::optional<double> bits_per_second;  // of tensor, if its links carried nothing else

  bool operator==(const Stage&) const = default;
};

// For a float32 all-reduce.
struct Estimate {
  uint64_t bytes = 0;
  double flat_seconds = 0;
  std::optional<double> staged_seconds;  // if the job can have stages

  bool operator==(const Estimate&) const = default;
};

}  // namespace weir
