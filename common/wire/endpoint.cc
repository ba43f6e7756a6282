#include "common/wire/endpoint.h"

#include "common/wire/arp.h"

namespace weir {
namespace {

// RFC 792.
constexpr uint8_t kEchoRequest = 8;
constexpr uint8_t kEchoReply = 0;
constexpr size_t kEchoHeaderBytes = 8;

bool is_ping(const Ipv4Packet& packet) {
  const ConstBytes icmp = packet.payload();
  return packet.protocol == kProtocolIcmp && !packet.is_fragment &&
         icmp.size() >= kEchoHeaderBytes && icmp[0] == kEchoRequest && internet_checksum(icmp) == 0;
}

}  // namespace

bool Endpoint::is_addressed(const Ethernet& ethernet, ConstBytes frame) const {
  if (!ethernet.destination.is_group()) return ethernet.destination == address_.mac;
  return is_arp_request_for_us(ethernet, frame) ||
         (ethernet.destination == kHelloAddress && ethernet.type == kEtherTypeIpv4);
}

bool Endpoint::is_arp_request_for_us(const Ethernet& ethernet, ConstBytes frame) const {
  if (ethernet.type != kEtherTypeArp) return false;
  const auto arp = parse_arp(frame.subspan(ethernet.size()));
  return arp && !arp->is_reply && arp->target.ip == address_.ip;
}

std::optional<RxPacket> Endpoint::accept(PortId port, const Ethernet& ethernet, Packet frame) {
  if (ethernet.source.is_group()) return drop(Drop::kMalformed);
  if (is_arp_request_for_us(ethernet, frame.bytes())) {
    answer_arp(port, ethernet, std::move(frame));
    return {};
  }
  if (ethernet.type != kEtherTypeIpv4) return drop(Drop::kNotWeir);
  const auto packet = parse_ipv4_packet(frame.bytes().subspan(ethernet.size()));
  if (!packet) return drop(Drop::kMalformed);
  if (internet_checksum(packet->header()) != 0) return drop(Drop::kBadIpChecksum);
  if (packet->destination != address_.ip) return drop(Drop::kNotForUs);
  if (is_ping(*packet)) {
    answer_ping(port, ethernet, *packet);
    return {};
  }
  return read_packet(port, ethernet, *packet, std::move(frame));
}

// The single return allows copy elision, so the RxPacket is built in the caller's storage.
std::optional<RxPacket> Endpoint::read_packet(PortId port, const Ethernet& ethernet,
                                              const Ipv4Packet& packet, Packet frame) {
  std::optional<RxPacket> rx(std::in_place);
  const bool is_hello = ethernet.destination == kHelloAddress;
  Route& route = rx->reply_route;
  route.port = port;
  route.local = address_;
  route.remote = {is_hello ? kHelloAddress : ethernet.source, packet.source};
  route.vlan = ethernet.vlan;
  route.udp_port = udp_port_;
  route.chooser = is_hello ? nullptr : chooser_;
  rx->payload = std::move(frame);
  rx->is_looped = port == loopback_;
  if (const auto reason = read_weir(packet, *rx)) {
    rx = drop(*reason);
  } else if (rx->envelope.header.kind < Kind::kControl) {
    ++ports_.counters().lane_frames;
  }
  return rx;
}

std::optional<Drop> Endpoint::read_weir(const Ipv4Packet& packet, RxPacket& rx) const {
  if (!is_udp_to(packet, udp_port_)) return Drop::kNotWeir;
  const auto roce = parse_roce(packet);
  if (!roce) return Drop::kMalformed;
  if (!rx.is_looped && !has_valid_icrc(packet)) return Drop::kBadIcrc;
  if (roce->bth.opcode != kUcSendOnly) return Drop::kNotWeir;
  if (const auto reason = parse_header(roce->body, rx.envelope.header)) return reason;

  rx.queue_pair = roce->bth.destination;
  rx.envelope.psn = roce->bth.psn;
  rx.envelope.ack_request = roce->bth.ack_request;
  rx.envelope.is_marked = (packet.header()[1] & kEcnMask) == kEcnMask;
  const auto parts = split_payload(packet, *roce, rx.envelope.header.sealing);
  if (!parts) return Drop::kMalformed;
  const ConstBytes payload = parts->first;
  rx.sealed = parts->second;
  rx.payload.narrow(static_cast<size_t>(payload.data() - rx.payload.data()), payload.size());
  return {};
}

void Endpoint::answer_arp(PortId port, const Ethernet& ethernet, Packet frame) {
  const Bytes arp = frame.bytes().subspan(ethernet.size());
  write_ethernet(frame.data(), {ethernet.source, address_.mac, ethernet.vlan, kEtherTypeArp});
  write_arp(arp.data(), {.is_reply = true, .sender = address_, .target = parse_arp(arp)->sender});
  ports_.send(port, std::move(frame));
}

void Endpoint::answer_ping(PortId port, const Ethernet& ethernet, const Ipv4Packet& request) {
  const ConstBytes echo = request.payload();
  const size_t size = ethernet.size() + kIpv4Bytes + echo.size();
  Packet reply = ports_.buffers().allocate();
  if (!reply || reply.size() < size) {
    drop(Drop::kNoBuffer);
    return;
  }
  reply.narrow(0, size);
  const Bytes icmp = reply.bytes().last(echo.size());
  write_ethernet(reply.data(), {ethernet.source, address_.mac, ethernet.vlan, kEtherTypeIpv4});
  write_ipv4(reply.data() + ethernet.size(),
             {address_.ip, request.source, kProtocolIcmp, 0, echo.size()});
  copy_bytes(icmp.data(), echo);
  icmp[0] = kEchoReply;
  store_be<uint16_t>(&icmp[2], 0);
  store_be(&icmp[2], internet_checksum(icmp));
  ports_.send(port, std::move(reply));
}

std::nullopt_t Endpoint::drop(Drop reason) {
  ports_.counters().drop(reason);
  return std::nullopt;
}

}  // namespace weir
