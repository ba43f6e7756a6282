#include "common/dpdk/steering.h"

#include <rte_flow.h>

#include <bit>

#include "common/base/bytes.h"
#include "common/wire/flow.h"
#include "common/wire/plan.h"

namespace weir {
namespace {

// The hash's input is both IPv4 addresses, and then the source port.
constexpr unsigned kSourcePortEndsAtBit = 32 + 32 + 16;
constexpr unsigned kHashBits = 32;
constexpr size_t kMinKeyBytes = 16;

// Matches both UDP ports exactly, since ice's flow director accepts no partial mask.
bool add_rule(uint16_t port, uint16_t flow, uint16_t udp_port, uint16_t queue, bool matches_vlan) {
  const rte_flow_attr attributes{.ingress = 1};
  const rte_flow_item_udp ports{{.src_port = swap_bytes(flow), .dst_port = swap_bytes(udp_port)}};
  const rte_flow_item_udp mask{{.src_port = UINT16_MAX, .dst_port = UINT16_MAX}};
  const std::array<rte_flow_item, 5> pattern{
      {{RTE_FLOW_ITEM_TYPE_ETH},
       {matches_vlan ? RTE_FLOW_ITEM_TYPE_VLAN : RTE_FLOW_ITEM_TYPE_VOID},
       {RTE_FLOW_ITEM_TYPE_IPV4},
       {.type = RTE_FLOW_ITEM_TYPE_UDP, .spec = &ports, .mask = &mask},
       {RTE_FLOW_ITEM_TYPE_END}}};
  const rte_flow_action_queue target{queue};
  const std::array<rte_flow_action, 2> actions{
      {{RTE_FLOW_ACTION_TYPE_QUEUE, &target}, {RTE_FLOW_ACTION_TYPE_END}}};
  rte_flow_error error{};
  return rte_flow_create(port, &attributes, pattern.data(), actions.data(), &error) != nullptr;
}

// Queue 0 needs rules too, as some PMDs spread unmatched frames over all queues.
bool add_rules(uint16_t port, uint16_t queues, uint16_t udp_port, bool matches_vlan) {
  bool is_accepted = add_rule(port, kControlFlow, udp_port, 0, matches_vlan);
  for (uint16_t lane = 0; is_accepted && lane < kMaxLanes; ++lane)
    is_accepted = add_rule(port, flow_of_lane(lane), udp_port, lane % queues, matches_vlan);
  rte_flow_error error{};
  if (!is_accepted) rte_flow_flush(port, &error);
  return is_accepted;
}

// The hash's lower bits come from the input's earlier bits, so the port's bits come out reversed.
size_t index_of_flow(uint16_t flow, unsigned bits) {
  size_t index = 0;
  for (unsigned bit = 0; bit < bits; ++bit) index = index << 1 | (size_t{flow} >> bit & 1);
  return index;
}

}  // namespace

// ice's flow director has no VLAN pattern but skips tags by itself, hence the second attempt.
bool steer_by_flow(uint16_t port, uint16_t queues, uint16_t udp_port, bool is_tagged) {
  return (is_tagged && add_rules(port, queues, udp_port, true)) ||
         add_rules(port, queues, udp_port, false);
}

bool can_steer_by_rss(const rte_eth_dev_info& info) {
  return (info.flow_type_rss_offloads & RTE_ETH_RSS_NONFRAG_IPV4_UDP) != 0 &&
         info.hash_key_size >= kMinKeyBytes && info.reta_size >= RTE_ETH_RETA_GROUP_SIZE &&
         std::has_single_bit(info.reta_size);
}

RssPlan::RssPlan(const rte_eth_dev_info& info, uint16_t queues)
    : key_(info.hash_key_size), table_(info.reta_size) {
  const auto bits = static_cast<unsigned>(std::countr_zero(info.reta_size));
  const unsigned key_bit = kSourcePortEndsAtBit - bits + kHashBits - 1;
  key_[key_bit / 8] = static_cast<uint8_t>(0x80 >> key_bit % 8);
  // A small RETA has entries only for the control flow and the first lanes.
  for (uint16_t lane = 0; lane < std::min<size_t>(kMaxLanes, table_.size() - 1); ++lane)
    table_[index_of_flow(flow_of_lane(lane), bits)] = lane % queues;
}

void RssPlan::add_to(rte_eth_conf& conf) {
  conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
  conf.rx_adv_conf.rss_conf = {.rss_key = key_.data(),
                               .rss_key_len = static_cast<uint8_t>(key_.size()),
                               .rss_hf = RTE_ETH_RSS_NONFRAG_IPV4_UDP};
}

bool RssPlan::install(uint16_t port) const {
  std::vector<rte_eth_rss_reta_entry64> groups(table_.size() / RTE_ETH_RETA_GROUP_SIZE,
                                               {.mask = UINT64_MAX});
  for (size_t index = 0; index < table_.size(); ++index)
    groups[index / RTE_ETH_RETA_GROUP_SIZE].reta[index % RTE_ETH_RETA_GROUP_SIZE] = table_[index];
  const auto size = static_cast<uint16_t>(table_.size());
  return rte_eth_dev_rss_reta_update(port, groups.data(), size) == 0;
}

}  // namespace weir
