#include "tools/lab/test_payloads.h"

#include "common/base/random.h"

namespace weir::lab {

TestPayloads::TestPayloads(const Load& load, Buffers& buffers) {
  Random random(load.payload_bytes);
  for (SharedPayload& payload : payloads_) {
    payload.packet = buffers.allocate();
    if (!payload.packet) throw Error("there is no packet buffer left for the payloads");
    payload.packet.narrow(0, load.payload_bytes);
    // Small whole numbers add exactly, in any order.
    for (size_t at = 0; at < load.payload_bytes; at += sizeof(float))
      store(payload.packet.data() + at, static_cast<float>(1 + random.next() % 1000));
  }
  for (size_t step = 0; step < kVariants; ++step) {
    sums_[step].resize(load.payload_bytes);
    for (size_t at = 0; at < load.payload_bytes; at += sizeof(float)) {
      float total = 0;
      for (Rank rank = 0; rank < load.ranks; ++rank)
        total += weir::load<float>(contribution(rank, step).packet.data() + at);
      store(&sums_[step][at], total);
    }
  }
}

}  // namespace weir::lab
