// What a controller shows of a job.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/wire/plan.h"

namespace weir {

struct TreeStatus {
  uint16_t lanes = 0;
  std::vector<std::string> switches;  // the root first
};

struct JobStatus {
  std::string name;
  std::string tenant;
  std::string state;
  uint16_t ranks = 0;
  std::map<Rank, std::string> hosts;
  std::optional<Plan> plan;
  std::vector<TreeStatus> trees;
  std::vector<std::string> roots;  // the hosts that aggregate
  int64_t collectives = 0;
  int64_t chunks_granted = 0;
  std::vector<Rank> waiting_for;
  std::string error;
};

}  // namespace weir
