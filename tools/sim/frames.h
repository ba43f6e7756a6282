// Reading frames from outside the cores, for the checkers and the meddler.
#pragma once

#include <optional>

#include "common/wire/header.h"

namespace weir::sim {

struct WeirFrame {
  Header header;
  Ipv4Packet packet;
  ConstBytes payload;

  bool is_chunk() const {
    return header.kind == Kind::kContribution || header.kind == Kind::kResult ||
           header.kind == Kind::kPiece;
  }
};

// Empty unless it is a whole Weir frame with the right ICRC.
inline std::optional<WeirFrame> read_frame(ConstBytes frame) {
  const auto ethernet = parse_ethernet(frame);
  const auto packet = ethernet ? parse_ipv4_packet(frame.subspan(ethernet->size())) : std::nullopt;
  if (!packet || internet_checksum(packet->header()) != 0) return {};
  const auto roce = parse_roce(*packet);
  Header header;
  if (!roce || !has_valid_icrc(*packet) || parse_header(roce->body, header)) return {};
  return WeirFrame{header, *packet, roce->body.subspan(kHeaderBytes)};
}

}  // namespace weir::sim
