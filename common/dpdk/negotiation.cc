#include "common/dpdk/negotiation.h"

#include <algorithm>

#include "common/base/error.h"
#include "common/fabric/mbuf_budget.h"
#include "common/wire/ethernet.h"

namespace weir {
namespace {

constexpr uint32_t kUntaggedOverhead = RTE_ETHER_HDR_LEN + RTE_ETHER_CRC_LEN;

// As ethdev reckons it. Some drivers count one or two VLAN tags in, and some none.
uint32_t overhead_of(const rte_eth_dev_info& info) {
  const bool is_stated = info.max_mtu != UINT16_MAX && info.max_rx_pktlen > info.max_mtu;
  return is_stated ? info.max_rx_pktlen - info.max_mtu : kUntaggedOverhead;
}

uint32_t mtu_for(const rte_eth_dev_info& info, const Wishes& wishes) {
  if (wishes.ignores_mtu) return RTE_ETHER_MTU;
  const uint32_t overhead = overhead_of(info);
  const uint32_t tag =
      wishes.is_tagged && overhead < kUntaggedOverhead + kVlanBytes ? kVlanBytes : 0;
  const uint32_t most = std::min<uint32_t>(info.max_mtu, info.max_rx_pktlen - overhead) - tag;
  if (wishes.mtu > most) {
    throw Error("takes an MTU of at most {0}{1}, but the fabric's is {2}; set `mtu = {0}` or less",
                most, tag > 0 ? " with a VLAN tag" : "", wishes.mtu);
  }
  return wishes.mtu + tag;
}

// Scatter costs some drivers their fastest path, so it is on only where they insist.
uint64_t receive_offloads(const rte_eth_dev_info& info, uint32_t mtu, size_t buffer_bytes) {
  const size_t frame_bytes = mtu + overhead_of(info);
  if (frame_bytes <= buffer_bytes) return 0;
  if ((info.rx_offload_capa & RTE_ETH_RX_OFFLOAD_SCATTER) != 0) return RTE_ETH_RX_OFFLOAD_SCATTER;
  throw Error("needs buffers of {} bytes at this MTU, but they have {}; set `mtu = 1500`",
              frame_bytes, buffer_bytes);
}

// Rounded down, because buffers were set aside for rings of the wished size.
uint16_t ring_for(const rte_eth_desc_lim& limits, uint16_t wish) {
  const uint16_t most = limits.nb_max == 0 ? wish : std::min(wish, limits.nb_max);
  return std::max<uint16_t>(most - most % std::max<uint16_t>(limits.nb_align, 1), limits.nb_min);
}

bool takes_chains(const rte_eth_dev_info& info) {
  const auto allows = [](uint16_t limit) { return limit == 0 || limit >= kChainSegments; };
  return (info.tx_offload_capa & RTE_ETH_TX_OFFLOAD_MULTI_SEGS) != 0 &&
         allows(info.tx_desc_lim.nb_seg_max) && allows(info.tx_desc_lim.nb_mtu_seg_max);
}

std::vector<Steering> steerings_for(const rte_eth_dev_info& info, const Wishes& wishes) {
  if (wishes.queues == 1) return {Steering::kHandoff};
  if (wishes.sender_steers) return {Steering::kSender};
  if (std::min(info.max_rx_queues, info.max_tx_queues) < wishes.queues) return {Steering::kHandoff};
  if (!can_steer_by_rss(info)) return {Steering::kFlow, Steering::kHandoff};
  return {Steering::kFlow, Steering::kRss, Steering::kHandoff};
}

}  // namespace

// MBUF_FAST_FREE is never asked for: results are shared between frames, and come from two pools.
// Nor are checksums or tags: the ICRC has to read those bytes anyway.
PortConfig negotiate(const rte_eth_dev_info& info, const Wishes& wishes) {
  PortConfig terms{.receive_ring = ring_for(info.rx_desc_lim, wishes.ring_frames),
                   .transmit_ring = ring_for(info.tx_desc_lim, wishes.ring_frames),
                   .takes_chains = takes_chains(info),
                   .steerings = steerings_for(info, wishes)};
  rte_eth_conf& conf = terms.conf;
  conf.rxmode.mtu = mtu_for(info, wishes);
  conf.rxmode.offloads = receive_offloads(info, conf.rxmode.mtu, wishes.buffer_bytes);
  if (terms.takes_chains) conf.txmode.offloads = RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
  // Asking a NIC for its link is slow, so it reports changes instead.
  if (wishes.link_events && (*info.dev_flags & RTE_ETH_DEV_INTR_LSC) != 0) conf.intr_conf.lsc = 1;
  return terms;
}

}  // namespace weir
