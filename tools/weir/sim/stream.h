// An all-reduce in ordinary memory, which goes through a ring as the library would send it. Each
// chunk is made on its way in and checked on its way out, so no rank needs its tensor in memory.
#pragma once

#include <vector>

#include "host/datapath/collective.h"
#include "tools/weir/sim/checkers.h"

namespace weir::sim {

// An all-reduce in ordinary memory, streamed through a ring as the library would. Each chunk is
// generated on its way in and checked on its way out, so no rank needs its tensor in memory.
class Stream {
 public:
  // `start` is the end of the rank's last stream.
  Stream(const Part& part, uint64_t ring_bytes, uint64_t start);

  const Staging& staging() const { return staging_; }
  uint64_t end() const;

  // Checks the results below `delivered_bytes`, refills the ring, and returns the staged offset.
  uint64_t advance(uint64_t delivered_bytes, ResultChecker& checker);

  uint32_t result_hash() const { return result_hash_; }
  uint32_t fingerprint() const { return extend_crc(0, ring_); }

 private:
  Signature signature_of(uint64_t chunk) const;

  Part part_;
  uint64_t chunks_;
  std::vector<uint8_t> ring_;
  Staging staging_;
  uint64_t filled_ = 0;
  uint64_t checked_ = 0;
  uint32_t result_hash_ = 0;
};

}  // namespace weir::sim
