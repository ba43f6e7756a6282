// Parses and repairs whole Weir frames outside an engine, for tools and tests.
#pragma once

#include "common/wire/seal.h"

namespace weir {

struct WeirFrame {
  Header header;
  Ipv4Packet packet;
  ConstBytes payload;
  SealedParts sealed;
};

// Empty unless `frame` is a complete Weir frame with a valid ICRC.
inline std::optional<WeirFrame> read_frame(ConstBytes frame) {
  const auto ethernet = parse_ethernet(frame);
  const auto packet = ethernet ? parse_ipv4_packet(frame.subspan(ethernet->size())) : std::nullopt;
  if (!packet || internet_checksum(packet->header()) != 0) return {};
  const auto roce = parse_roce(*packet);
  Header header;
  if (!roce || !has_valid_icrc(*packet) || parse_header(roce->body, header)) return {};
  const auto parts = split_payload(*packet, *roce, header.sealing);
  if (!parts) return {};
  return WeirFrame{header, *packet, parts->first, parts->second};
}

// Recomputes the IPv4 checksum and the ICRC of a modified frame, as far as the frame parses.
inline void repair_checksums(Bytes frame) {
  const auto ethernet = parse_ethernet(frame);
  const auto packet = ethernet ? parse_ipv4_packet(frame.subspan(ethernet->size())) : std::nullopt;
  if (!packet) return;
  uint8_t* const ip = &frame[ethernet->size()];
  store_be<uint16_t>(ip + 10, 0);
  store_be(ip + 10, internet_checksum(packet->header()));
  if (!parse_roce(*packet)) return;
  const size_t covered = packet->bytes.size() - kIcrcBytes;
  store(ip + covered, begin_icrc({ip, covered}));
}

}  // namespace weir
