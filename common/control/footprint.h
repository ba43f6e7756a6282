// What a layout takes of links and pools, found by following each lane's own paths.
#pragma once

#include <optional>

#include "common/control/layout.h"
#include "common/control/network.h"

namespace weir::plan {

struct Footprint {
  struct Load {
    uint32_t wire = 0;
    double copies = 0;  // bits on the wire for each bit of the tensor
  };
  struct Stake {
    NodeId node{};
    uint32_t lanes = 0;
    double hold_seconds = 0;  // the longest of those lanes'
  };

  std::vector<Load> loads;    // by rising wire
  std::vector<Stake> stakes;  // by rising node
  uint32_t lanes = 0;
  double hold_seconds = 0;  // how long a chunk of the slowest lane has its slot

  // What the links allow with no other job, and the one that allows least.
  double lone_bits_per_second = 0;
  uint32_t tightest_wire = 0;
};

class Tracer {
 public:
  explicit Tracer(const Network& network);

  // Empty if an edge has no path.
  std::optional<Footprint> trace(const Demand& demand, const Layout& layout);

  uint64_t paths_followed() const { return paths_followed_; }

 private:
  // Frames on each wire, which are quick to count and to clear.
  struct Tally {
    std::vector<uint32_t> frames;
    std::vector<uint32_t> wires;

    void add(uint32_t wire, uint32_t count);
    void clear();
  };

  void trace_lane(const Demand& demand, const Tree& tree, Footprint& footprint);
  double follow(NodeId from, NodeId to, uint16_t flow);
  double finish_lane();
  void collect_loads(Footprint& footprint);

  const Network& network_;
  Tally lane_;
  Tally layout_;
  bool is_cut_ = false;
  uint64_t paths_followed_ = 0;
};

}  // namespace weir::plan
