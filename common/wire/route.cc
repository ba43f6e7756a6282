#include "common/wire/route.h"

#include <array>

namespace weir {
namespace {

// All that lies between the IP header and the payload.
constexpr size_t kTransportBytes = kUdpBytes + kBthBytes + kHeaderBytes;
constexpr size_t kLongestHeadBytes = kEthernetBytes + kVlanBytes + kIpv4Bytes + kTransportBytes;
constexpr std::array<uint8_t, 3> kZeros{};

ConstBytes pad_for(size_t payload_bytes) {
  return {kZeros.data(), (4 - (kHeaderBytes + payload_bytes) % 4) % 4};
}

uint16_t flow_of(const Header& header) {
  return header.kind == Kind::kControl ? kControlFlow : flow_of_lane(header.lane);
}

struct Head {
  size_t size;
  uint32_t crc;
};

Head write_head(uint8_t* frame, const Route& route, const Envelope& envelope,
                size_t payload_bytes) {
  const Header& header = envelope.header;
  const Ethernet ethernet{route.remote.mac, route.local.mac, route.vlan, kEtherTypeIpv4};
  const size_t pad_bytes = pad_for(payload_bytes).size();
  const size_t udp_bytes = kTransportBytes + payload_bytes + pad_bytes + kIcrcBytes;
  const auto service = static_cast<uint8_t>(dscp_of(header.traffic) << 2 | kEcnCapable);
  uint8_t* const ip = frame + ethernet.size();
  uint8_t* const udp = ip + kIpv4Bytes;

  write_ethernet(frame, ethernet);
  write_ipv4(ip, {route.local.ip, route.remote.ip, kProtocolUdp, service, udp_bytes});
  store_be(udp, flow_of(header));
  store_be(udp + 2, route.udp_port);
  store_be(udp + 4, static_cast<uint16_t>(udp_bytes));
  store_be<uint16_t>(udp + 6, 0);
  write_bth(udp + kUdpBytes, {.pad_bytes = static_cast<uint8_t>(pad_bytes),
                              .destination = route.queue_pair,
                              .ack_request = envelope.ack_request,
                              .psn = envelope.psn});
  write_header(udp + kUdpBytes + kBthBytes, header);
  return {ethernet.size() + kIpv4Bytes + kTransportBytes,
          begin_icrc({ip, kIpv4Bytes + kTransportBytes})};
}

size_t write_tail(uint8_t* to, ConstBytes pad, uint32_t icrc) {
  copy_bytes(to, pad);
  store(to + pad.size(), icrc);
  return pad.size() + kIcrcBytes;
}

}  // namespace

SharedPayload::SharedPayload(Packet payload) : packet(std::move(payload)) {
  const ConstBytes pad = pad_for(packet.size());
  crc = CrcSuffix(extend_crc(extend_crc(0, packet.bytes()), pad), packet.size() + pad.size());
}

void send_frame(Ports& ports, const Route& route, const Envelope& envelope, ConstBytes payload) {
  Packet frame = ports.buffers().allocate();
  if (!frame) {
    ports.counters().drop(Drop::kNoBuffer);
    return;
  }
  const ConstBytes pad = pad_for(payload.size());
  const Head head = write_head(frame.data(), route, envelope, payload.size());
  uint8_t* const body = frame.data() + head.size;
  // A frame that never leaves its agent cannot be damaged, and is not checked.
  const bool stays_here = route.remote.ip == route.local.ip;
  if (stays_here) copy_bytes(body, payload);
  const uint32_t icrc =
      stays_here ? 0 : extend_crc(extend_crc_copying(head.crc, payload, body), pad);
  frame.narrow(0, head.size + payload.size() + write_tail(body + payload.size(), pad, icrc));
  ports.send(route.port_for(flow_of(envelope.header)), std::move(frame));
}

void send_frame(Ports& ports, const Route& route, const Envelope& envelope,
                const SharedPayload& payload) {
  std::array<uint8_t, kLongestHeadBytes> head_bytes;
  std::array<uint8_t, kZeros.size() + kIcrcBytes> tail_bytes;
  const size_t size = payload.packet.size();
  const Head head = write_head(head_bytes.data(), route, envelope, size);
  const size_t tail_size =
      write_tail(tail_bytes.data(), pad_for(size), payload.crc.after(head.crc));
  ports.send_shared(route.port_for(flow_of(envelope.header)), {head_bytes.data(), head.size},
                    payload.packet, {tail_bytes.data(), tail_size});
}

}  // namespace weir
