// The cost model: the time that a layout takes for an all-reduce of a given size, from the latency
// and the bandwidth of its stages. docs/stages.md has the formula.
#pragma once

#include <map>
#include <vector>

#include "common/control/hierarchy.h"
#include "common/control/layout.h"
#include "common/control/network_model.h"
#include "common/control/prediction.h"

namespace weir::plan {

class CostModel {
 public:
  // `bits_per_second` is the job's rate in the rate model. If `widens`, partial sums take two
  // frames, as those of 16-bit floats do. A staged layout's flat lanes are ignored.
  CostModel(const NetworkModel& network, const Hierarchy& hierarchy, const Demand& demand,
            const Layout& layout, double bits_per_second, bool widens);

  double seconds(uint64_t bytes) const;
  double bits_per_second() const { return bits_per_second_; }

  // The innermost first.
  std::vector<Stage> stages() const;

 private:
  // The edges that combine the groups of one level. Times are round trips of full frames.
  struct Step {
    double delay_seconds = 0;
    double forwarding_seconds = 0;
    double queueing_seconds = 0;            // a chunk's wait behind its own copies, in lane 0
    std::map<size_t, double> link_seconds;  // busy time by link, for one chunk on each lane
    unsigned fan_in = 0;
    bool has_switches = false;
    bool has_agents = false;
  };

  void add_lane(const Tree& tree);
  double most_queued(const std::map<size_t, double>& link_seconds) const;
  void add_edge(NodeId child, NodeId parent, unsigned frames_up, Step& step);

  const NetworkModel& network_;
  const Hierarchy& hierarchy_;
  const Demand& demand_;
  double bits_per_second_;
  bool is_staged_;
  unsigned frames_of_sum_;

  std::map<unsigned, Step> steps_;  // key: 0 within a host, or else the children's level + 1
  std::vector<double> link_seconds_;
  std::vector<double> busiest_seconds_;  // [n]: the busiest link's time for lanes 0 to n
  double reserved_chunks_ = 0;           // of a lane
};

}  // namespace weir::plan
