#include "common/dpdk/mbufs.h"

#include <rte_errno.h>

#include <array>

#include "common/dpdk/eal.h"

namespace weir {
namespace {

constexpr size_t kSegmentBytes = 192;
// The cache is a stack, so the buffer that was freed last, and is still warm, is used next.
constexpr unsigned kCachedMbufs = 256;
// An mbuf, its headroom, the mempool's header and padding, and its place in the ring.
constexpr size_t kOverheadBytes = 768;

rte_mempool* create_pool(const char* name, size_t count, size_t bytes) {
  rte_mempool* const pool = rte_pktmbuf_pool_create(
      name, static_cast<unsigned>(count + 2 * size_t{kCachedMbufs}), kCachedMbufs, 0,
      static_cast<uint16_t>(RTE_PKTMBUF_HEADROOM + bytes), SOCKET_ID_ANY);
  if (pool == nullptr) check_dpdk(-rte_errno, "cannot make packet buffers (try a smaller `pool`)");
  return pool;
}

void set_view(rte_mbuf* mbuf, ConstBytes view) {
  mbuf->data_off = static_cast<uint16_t>(view.data() - static_cast<uint8_t*>(mbuf->buf_addr));
  mbuf->data_len = static_cast<uint16_t>(view.size());
  mbuf->pkt_len = mbuf->data_len;
}

void append(rte_mbuf* mbuf, ConstBytes bytes) {
  char* const end = rte_pktmbuf_append(mbuf, static_cast<uint16_t>(bytes.size()));
  copy_bytes(reinterpret_cast<uint8_t*>(end), bytes);
}

}  // namespace

size_t MbufCounts::memory_bytes() const {
  // Without hugepages, DPDK sets aside whole pages for a buffer that is larger than half of one.
  return (frames + 2 * size_t{kCachedMbufs}) * round_up(frame_bytes + kOverheadBytes, 4096) +
         (segments + 2 * size_t{kCachedMbufs}) * (kSegmentBytes + kOverheadBytes);
}

Mbufs::Mbufs(const MbufCounts& counts)
    : frame_bytes_(counts.frame_bytes),
      frames_(create_pool("frames", counts.frames, counts.frame_bytes), rte_mempool_free),
      segments_(create_pool("segments", counts.segments, kSegmentBytes), rte_mempool_free) {}

size_t Mbufs::in_use() const {
  return rte_mempool_in_use_count(frames_.get()) + rte_mempool_in_use_count(segments_.get());
}

Packet Mbufs::allocate() {
  rte_mbuf* const mbuf = rte_pktmbuf_alloc(frames_.get());
  if (mbuf == nullptr) return {};
  return {{rte_pktmbuf_mtod(mbuf, uint8_t*), frame_bytes_}, mbuf, *this};
}

Packet Mbufs::wrap(rte_mbuf* mbuf) {
  if (rte_pktmbuf_linearize(mbuf) != 0) {
    rte_pktmbuf_free(mbuf);
    return {};
  }
  return {{rte_pktmbuf_mtod(mbuf, uint8_t*), mbuf->data_len}, mbuf, *this};
}

rte_mbuf* Mbufs::unwrap(Packet packet) {
  auto* const mbuf = static_cast<rte_mbuf*>(packet.disown());
  set_view(mbuf, packet.bytes());
  mbuf->ol_flags = 0;
  return mbuf;
}

rte_mbuf* Mbufs::chain(ConstBytes head, const Packet& body, ConstBytes tail) {
  std::array<rte_mbuf*, 3> parts{};
  if (rte_pktmbuf_alloc_bulk(segments_.get(), parts.data(), parts.size()) != 0) return nullptr;
  append(parts[0], head);
  rte_pktmbuf_attach(parts[1], static_cast<rte_mbuf*>(body.handle()));
  set_view(parts[1], body.bytes());
  append(parts[2], tail);
  parts[0]->next = parts[1];
  parts[1]->next = parts[2];
  parts[0]->nb_segs = parts.size();
  parts[0]->pkt_len = static_cast<uint32_t>(head.size() + body.size() + tail.size());
  return parts[0];
}

rte_mbuf* Mbufs::gather(ConstBytes head, const Packet& body, ConstBytes tail) {
  rte_mbuf* const mbuf = rte_pktmbuf_alloc(frames_.get());
  if (mbuf == nullptr) return nullptr;
  for (const ConstBytes part : {head, ConstBytes(body.bytes()), tail}) append(mbuf, part);
  return mbuf;
}

}  // namespace weir
