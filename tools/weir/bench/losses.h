// For --tolerance: the ranges that a collective reports as forgiven, gathered from all ranks so
// that its result can still be checked exactly.
#pragma once

#include <vector>

#include "tools/weir/bench/collective.h"
#include "tools/weir/bench/pattern.h"

namespace weir {

// How many input chunks were forgiven, and of how many.
struct ChunkTally {
  uint64_t forgiven = 0;
  uint64_t chunks = 0;

  ChunkTally& operator+=(ChunkTally other) {
    forgiven += other.forgiven;
    chunks += other.chunks;
    return *this;
  }
};

// One rank's report of one call.
class LossReport {
 public:
  explicit LossReport(const Case& test);
  LossReport(const LossReport&) = delete;
  LossReport& operator=(const LossReport&) = delete;

  weir_losses* target() { return &losses_; }
  ChunkTally tally() const { return {losses_.forgiven, losses_.chunks}; }

  // How many elements this rank lost beyond what the tolerance allows.
  uint64_t elements_beyond(double tolerance) const;

  // Returns every rank's ranges, in rank order. All ranks must call it; it runs lossless
  // collectives.
  std::vector<std::vector<weir_range>> gather(weir_comm* comm) const;

 private:
  std::span<const weir_range> reported() const;

  std::vector<weir_range> ranges_;
  weir_losses losses_;
};

// The parts of the input's `block` that lack some rank, in rising order. Offsets are from the
// block's start.
std::vector<LossGap> gaps_in(std::span<const std::vector<weir_range>> ranges_by_rank,
                             weir_range block);

}  // namespace weir
