// The payloads that played ranks send, and the sums that they expect. One core owns them.
//
// A few payloads serve all ranks and chunks, so that sending one costs no pass over its bytes.
#pragma once

#include <array>
#include <vector>

#include "common/wire/frame_builder.h"
#include "tools/lab/load.h"

namespace weir::lab {

// The payloads that ranks send, and the sums that they expect. A few payloads serve all ranks and
// chunks, so that sending one costs no pass over its bytes. Each core has its own.
class TestPayloads {
 public:
  static constexpr size_t kVariants = 7;

  TestPayloads(const Load& load, Buffers& buffers);

  // `step` is any number on which a job's ranks agree, and which differs between chunks.
  const SharedPayload& contribution(Rank rank, uint64_t step) const {
    // Squares keep the sum from being the same at every step when ranks are a multiple of seven.
    return payloads_[(uint64_t{rank} * rank + step) % kVariants];
  }
  ConstBytes sum(uint64_t step) const { return sums_[step % kVariants]; }

 private:
  std::array<SharedPayload, kVariants> payloads_;
  std::array<std::vector<uint8_t>, kVariants> sums_;
};

}  // namespace weir::lab
