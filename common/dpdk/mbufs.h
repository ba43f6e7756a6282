// Packets in DPDK's buffers. The packet thread owns this.
#pragma once

#include <rte_mbuf.h>

#include <memory>

#include "common/packet/packet.h"

namespace weir {

struct MbufCounts {
  size_t frame_bytes = 0;
  size_t frames = 0;
  size_t segments = 0;  // small ones, for the parts around a shared payload

  size_t memory_bytes() const;
};

class Mbufs final : public Buffers {
 public:
  explicit Mbufs(const MbufCounts& counts);

  Packet allocate() override;
  void release(void* handle) override { rte_pktmbuf_free(static_cast<rte_mbuf*>(handle)); }

  rte_mempool* frames() const { return frames_.get(); }
  size_t in_use() const;

  // Takes a received mbuf. Empty if it is a chain too long for one buffer.
  Packet wrap(rte_mbuf* mbuf);
  static rte_mbuf* unwrap(Packet packet);

  // A frame that refers to `body` rather than copying it. Null if buffers ran out.
  rte_mbuf* chain(ConstBytes head, const Packet& body, ConstBytes tail);
  // The same frame in one buffer.
  rte_mbuf* gather(ConstBytes head, const Packet& body, ConstBytes tail);

 private:
  using Mempool = std::unique_ptr<rte_mempool, void (*)(rte_mempool*)>;

  size_t frame_bytes_;
  Mempool frames_;
  Mempool segments_;
};

}  // namespace weir
