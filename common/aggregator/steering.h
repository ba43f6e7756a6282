// Software flow steering: finds a frame's lane, and so its core, before the frame is validated.
#pragma once

#include "common/wire/ethernet.h"
#include "common/wire/header.h"

namespace weir {

struct LaneFrame {
  uint16_t lane = 0;
  QueuePair queue_pair{};
};

// Empty for a control message, or a frame for another node. This reads the lane from the Weir
// header, as the lane's core will, whereas devices steer by the UDP source port.
inline std::optional<LaneFrame> peek_at_lane(ConstBytes frame, const Mac& node, uint16_t udp_port) {
  const auto ethernet = parse_ethernet(frame);
  if (!ethernet || ethernet->type != kEtherTypeIpv4 || ethernet->destination != node) return {};
  const auto packet = parse_ipv4_packet(frame.subspan(ethernet->size()));
  const auto roce = packet && is_udp_to(*packet, udp_port) ? parse_roce(*packet) : std::nullopt;
  const auto lane = roce ? lane_in(roce->body) : std::nullopt;
  if (!lane) return {};
  return LaneFrame{*lane, roce->bth.destination};
}

}  // namespace weir
