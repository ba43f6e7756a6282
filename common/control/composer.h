// Builds the layouts that an outline can become: flat, or with stages in agents.
//
// A stage is no mechanism of its own. In each lane one host of a group adds that group's chunks,
// and the hosts take turns from lane to lane. So on the way up the group reduce-scatters, and on
// the way down it all-gathers, a chunk at a time.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "common/control/hierarchy.h"
#include "common/control/senders.h"
#include "common/control/shape.h"

namespace weir::plan {

class Composer {
 public:
  // The arguments must outlive it.
  Composer(const Network& network, const Hierarchy& hierarchy, const Demand& demand,
           const Senders& senders, const Layout& host_layout);

  // The plainest comes first. Those with no window have lanes that the outline lacks.
  std::vector<Layout> flat_layouts() const;

  // Hosts combine their ranks, and agents the groups of ever more levels. Empty if neither applies.
  std::vector<std::vector<Layout>> staged_layouts() const;

 private:
  // The host that speaks for a group in one lane, and after how many lanes its turn comes again.
  struct Delegate {
    NodeId host{};
    uint32_t period = 1;
  };
  using Delegates = std::vector<Delegate>;

  // After how many lanes all hosts have had equal turns, or those of the lowest level.
  struct Turns {
    uint64_t all = 1;
    uint32_t innermost = 1;
    size_t groups = 0;  // that agents combine
  };

  std::vector<Layout> staged_layouts(unsigned levels) const;
  Turns count_turns(unsigned levels) const;
  Shape shape_of_lane(size_t lane, unsigned levels, Turns& turns) const;
  Delegates combine(const Delegates& members, unsigned level, NodeId above, size_t lane,
                    Shape& shape, Turns& turns) const;
  std::optional<Delegate> elect(const Delegates& members, size_t lane, Turns& turns) const;
  Layout compose(size_t lanes, unsigned levels) const;
  bool is_sharded() const;
  bool may_use_agents_between_hosts() const;

  const Network& network_;
  const Hierarchy& hierarchy_;
  const Demand& demand_;
  const Senders& senders_;
  const Layout& host_layout_;

  std::vector<Shape> shapes_;  // one for each of the outline's lanes
  std::set<NodeId> able_hosts_;
  std::set<NodeId> shared_hosts_;  // the able ones with several ranks
  size_t most_links_ = 1;          // of one host
};

// The staged layout, and behind its lanes as many flat ones as collectives of so many chunks need.
Layout with_flat_lanes(Layout staged, const Layout& flat, const Demand& demand, uint64_t chunks);

}  // namespace weir::plan
