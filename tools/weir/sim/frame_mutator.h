// Derives, from the frames that a node receives, frames that it must ignore: damaged or replayed
// ones, and ones from another epoch, another host or an earlier wrap of the sequence numbers. In a
// sealed frame of any kind, it flips one bit.
#pragma once

#include <optional>
#include <vector>

#include "common/base/random.h"
#include "tools/weir/sim/node.h"

namespace weir::sim {

class FrameMutator {
 public:
  FrameMutator(double chance, uint64_t seed) : chance_(chance), random_(seed) {}

  // Perhaps a bad frame to inject just before `frame`, while the slot or buffer still waits for it.
  std::optional<Frame> mutation_of(ConstBytes frame);

 private:
  Frame forge(ConstBytes frame);
  Frame forge_sealed(ConstBytes frame);

  double chance_;
  Random random_;
  std::vector<Frame> delivered_;
};

}  // namespace weir::sim
