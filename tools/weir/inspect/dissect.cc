#include "tools/weir/inspect/dissect.h"

#include <algorithm>

#include "common/kernels/crc.h"
#include "common/wire/pause.h"

namespace weir::inspect {
namespace {

using Type = Dissection::Type;
using Icrc = Dissection::Icrc;

// From tcpdump.org's list of link types.
enum LinkType : uint16_t {
  kEthernet = 1,
  kRaw = 101,
  kCooked = 113,
  kRawIpv4 = 228,
  kRawIpv6 = 229,
  kCooked2 = 276
};

constexpr uint16_t kEtherTypeIpv6 = 0x86dd;
constexpr auto kVlanTypes = std::to_array<uint16_t>({kEtherTypeVlan, 0x88a8, 0x9100});
constexpr size_t kIpv6Bytes = 40;
constexpr uint8_t kCnpOpcode = 0x81;
constexpr uint16_t kPlainPause = 0x0001;
constexpr uint16_t kPriorityPause = 0x0101;

struct LinkPayload {
  uint16_t type = 0;
  Mac source{};
  ConstBytes bytes;
};

struct Datagram {
  ConstBytes bytes;  // from the IP header on, as captured
  size_t size = 0;   // as that header says
  size_t udp_at = 0;
  uint8_t ecn = 0;

  bool is_ipv4() const { return bytes[0] >> 4 == 4; }
};

LinkPayload skip_link_header(ConstBytes frame, size_t header_bytes, size_t type_at,
                             size_t source_at) {
  if (frame.size() < header_bytes) return {};
  LinkPayload link{load_be<uint16_t>(&frame[type_at]), load<Mac>(&frame[source_at]),
                   frame.subspan(header_bytes)};
  while (std::ranges::count(kVlanTypes, link.type) > 0 && link.bytes.size() >= kVlanBytes) {
    link.type = load_be<uint16_t>(&link.bytes[2]);
    link.bytes = link.bytes.subspan(kVlanBytes);
  }
  return link;
}

std::optional<LinkPayload> strip_link(uint16_t link_type, ConstBytes frame) {
  switch (link_type) {
    case kEthernet:
      return skip_link_header(frame, kEthernetBytes, 12, 6);
    case kCooked:
      return skip_link_header(frame, 16, 14, 6);
    case kCooked2:
      return skip_link_header(frame, 20, 0, 12);
    case kRaw:
    case kRawIpv4:
    case kRawIpv6:
      return LinkPayload{
          !frame.empty() && frame[0] >> 4 == 6 ? kEtherTypeIpv6 : kEtherTypeIpv4, {}, frame};
    default:
      return {};
  }
}

Type type_of_mac_control(ConstBytes body) {
  if (body.size() < 4) return Type::kOther;
  const auto opcode = load_be<uint16_t>(body.data());
  const auto word = load_be<uint16_t>(&body[2]);
  if (opcode == kPlainPause) return word > 0 ? Type::kPause : Type::kResume;
  if (opcode != kPriorityPause || body.size() < 20) return Type::kOther;
  for (size_t priority = 0; priority < 8; ++priority) {
    if ((word >> priority & 1) != 0 && load_be<uint16_t>(&body[4 + 2 * priority]) > 0)
      return Type::kPause;
  }
  return Type::kResume;
}

// RoCEv2 allows neither fragments nor IPv6 extension headers.
std::optional<Datagram> find_udp(const LinkPayload& link) {
  const ConstBytes ip = link.bytes;
  if (link.type == kEtherTypeIpv4 && ip.size() >= kIpv4Bytes && ip[0] >> 4 == 4) {
    const size_t header_bytes = size_t{ip[0] & 0xfU} * 4;
    const bool is_fragment = (load_be<uint16_t>(&ip[6]) & 0x3fff) != 0;
    if (ip[9] != kProtocolUdp || is_fragment || header_bytes < kIpv4Bytes) return {};
    return Datagram{ip, load_be<uint16_t>(&ip[2]), header_bytes,
                    static_cast<uint8_t>(ip[1] & kEcnMask)};
  }
  if (link.type != kEtherTypeIpv6 || ip.size() < kIpv6Bytes || ip[0] >> 4 != 6 ||
      ip[6] != kProtocolUdp)
    return {};
  return Datagram{ip, kIpv6Bytes + load_be<uint16_t>(&ip[4]), kIpv6Bytes,
                  static_cast<uint8_t>(ip[1] >> 4 & kEcnMask)};
}

// The ICRC masks the fields that may change in transit with ones. In IPv6 these are the traffic
// class, the flow label and the hop limit.
uint32_t icrc_over_ipv6(ConstBytes covered) {
  constexpr size_t kPrefixBytes = 8;
  constexpr size_t kHeadBytes = kIpv6Bytes + kUdpBytes + kBthBytes;
  std::array<uint8_t, kPrefixBytes + kHeadBytes> masked{};
  masked.fill(0xff);
  uint8_t* const ip = &masked[kPrefixBytes];
  uint8_t* const udp = ip + kIpv6Bytes;
  copy_bytes(ip, covered.first(kHeadBytes));
  ip[0] |= 0x0f;
  ip[1] = ip[2] = ip[3] = ip[7] = udp[6] = udp[7] = udp[kUdpBytes + 4] = 0xff;
  return extend_crc(extend_crc(0, masked), covered.subspan(kHeadBytes));
}

Icrc check_icrc(const Datagram& datagram) {
  if (datagram.bytes.size() < datagram.size) return Icrc::kUnchecked;
  const ConstBytes covered = datagram.bytes.first(datagram.size - kIcrcBytes);
  const uint32_t icrc = datagram.is_ipv4() ? begin_icrc(covered) : icrc_over_ipv6(covered);
  return icrc == load<uint32_t>(&datagram.bytes[covered.size()]) ? Icrc::kGood : Icrc::kBad;
}

std::optional<DissectedFrame> read_weir(const Datagram& datagram, const CapturedFrame& frame) {
  const ConstBytes ip = datagram.bytes;
  const uint8_t* const bth = &ip[datagram.udp_at + kUdpBytes];
  const size_t header_at = datagram.udp_at + kUdpBytes + kBthBytes;
  DissectedFrame seen{frame.time,
                      frame.direction,
                      Ipv4{load_be<uint32_t>(&ip[12])},
                      Ipv4{load_be<uint32_t>(&ip[16])},
                      QueuePair{load_be<uint32_t>(bth + 4) & 0xffffff},
                      load_be<uint32_t>(bth + 8) & 0xffffff,
                      datagram.ecn == kEcnMask};
  if (parse_header(ip.subspan(header_at), seen.header)) return {};
  const size_t payload_at = header_at + kHeaderBytes;
  const size_t trailer = trailer_bytes(seen.header.sealing);
  const size_t overhead = payload_at + trailer + (bth[1] >> 4 & 3U) + kIcrcBytes;
  if (datagram.size < overhead) return {};
  seen.payload_bytes = datagram.size - overhead;
  seen.payload = ip.subspan(payload_at, std::min(seen.payload_bytes, ip.size() - payload_at));
  if (trailer > 0 && ip.size() >= datagram.size && datagram.udp_at == kIpv4Bytes) {
    seen.sealed = {ip.subspan(payload_at - kCoveredHeadBytes, kCoveredHeadBytes),
                   ip.subspan(payload_at + seen.payload_bytes, trailer)};
  }
  return seen;
}

Dissection dissect_roce(const Datagram& datagram, const CapturedFrame& frame) {
  const ConstBytes udp = datagram.bytes.subspan(datagram.udp_at);
  const size_t size_on_wire = datagram.bytes.size() + (frame.original_size - frame.bytes.size());
  if (datagram.size > size_on_wire ||
      datagram.size < datagram.udp_at + kUdpBytes + kBthBytes + kIcrcBytes ||
      load_be<uint16_t>(&udp[4]) != datagram.size - datagram.udp_at) {
    return {Type::kMalformed};
  }
  Dissection found{
      .type = Type::kRoce, .icrc = check_icrc(datagram), .is_marked = datagram.ecn == kEcnMask};
  if (found.icrc == Icrc::kBad || udp.size() == kUdpBytes) return found;
  found.is_cnp = udp[kUdpBytes] == kCnpOpcode;
  constexpr size_t kMagicAt = kUdpBytes + kBthBytes;
  found.is_weir = datagram.is_ipv4() && udp[kUdpBytes] == kUcSendOnly &&
                  udp.size() >= kMagicAt + 4 &&
                  std::ranges::equal(udp.subspan(kMagicAt, 4), bytes_in("WEIR"));
  if (found.is_weir) found.weir_frame = read_weir(datagram, frame);
  return found;
}

}  // namespace

Dissection dissect(const CapturedFrame& frame, uint16_t udp_port) {
  const auto link = strip_link(frame.link_type, frame.bytes);
  if (!link) return {Type::kUnknownLink};
  if (link->type == kEtherTypeMacControl) return {type_of_mac_control(link->bytes), link->source};
  const auto datagram = find_udp(*link);
  if (!datagram || datagram->bytes.size() < datagram->udp_at + kUdpBytes) return {};
  const auto port = load_be<uint16_t>(&datagram->bytes[datagram->udp_at + 2]);
  return port == udp_port || port == kRoceUdpPort ? dissect_roce(*datagram, frame) : Dissection{};
}

}  // namespace weir::inspect
