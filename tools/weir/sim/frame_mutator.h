// Makes frames that a node must ignore, out of those that it receives: damaged ones, ones from
// another epoch, host or turn of the numbers, and old ones again. Where frames are sealed, it
// also changes any byte of any kind of frame.
#pragma once

#include <optional>
#include <vector>

#include "common/base/random.h"
#include "tools/weir/sim/node.h"

namespace weir::sim {

class FrameMutator {
 public:
  FrameMutator(double chance, uint64_t seed) : chance_(chance), random_(seed) {}

  // A frame to give the node just ahead of this one, while its slot or buffer is waiting.
  std::optional<Frame> intruder_for(ConstBytes frame);

 private:
  Frame forge(ConstBytes frame);
  Frame forge_sealed(ConstBytes frame);

  double chance_;
  Random random_;
  std::vector<Frame> delivered_;
};

}  // namespace weir::sim
