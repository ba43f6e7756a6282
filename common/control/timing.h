// The cost model: how long a layout takes over an all-reduce of each size, from the latency and the
// bandwidth of its stages.
#pragma once

#include <map>
#include <vector>

#include "common/control/hierarchy.h"
#include "common/control/layout.h"
#include "common/control/network.h"
#include "common/control/stage.h"

namespace weir::plan {

class Timing {
 public:
  // The rate is what pools, windows and other jobs leave it in the long run. It ignores flat lanes.
  // If `widens`, partial sums take two frames.
  Timing(const Network& network, const Hierarchy& hierarchy, const Demand& demand,
         const Layout& layout, double bits_per_second, bool widens);

  double seconds(uint64_t bytes) const;

  // From the innermost.
  std::vector<Stage> stages() const;

 private:
  // The edges that bring the groups of one level together. Times are for whole frames, both ways.
  struct Step {
    double delay_seconds = 0;
    double forwarding_seconds = 0;
    double queueing_seconds = 0;            // behind the first lane's other copies
    std::map<size_t, double> wire_seconds;  // for a chunk on each lane
    unsigned fan_in = 0;
    bool has_switches = false;
    bool has_agents = false;
  };

  void add_lane(const Tree& tree);
  double most_queued(const std::map<size_t, double>& wire_seconds) const;
  void add_edge(NodeId child, NodeId parent, unsigned frames_up, Step& step);

  const Network& network_;
  const Hierarchy& hierarchy_;
  const Demand& demand_;
  double bits_per_second_;
  bool is_staged_;
  unsigned frames_of_sum_;
  std::map<NodeId, unsigned> ranks_on_;

  std::map<unsigned, Step> steps_;  // 0 within a host, and else one above its children's level
  std::vector<double> wire_seconds_;
  std::vector<double> busiest_seconds_;  // of any wire, for a chunk on each lane up to this one
  double reserved_chunks_ = 0;           // of a lane
};

}  // namespace weir::plan
