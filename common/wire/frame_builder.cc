#include "common/wire/frame_builder.h"

#include <array>

#include "common/base/check.h"

namespace weir {
namespace {

// All that lies between the IP header and the payload.
constexpr size_t kTransportBytes = kUdpBytes + kBthBytes + kHeaderBytes;
constexpr std::array<uint8_t, kMaxPadBytes> kZeros{};

ConstBytes pad_for(size_t payload_bytes) {
  return {kZeros.data(), (4 - (kHeaderBytes + payload_bytes) % 4) % 4};
}

// Builds the frame in one buffer. `fill` writes the payload and any trailer, and returns the CRC up
// to the payload's end.
void send_contiguous(Ports& ports, const Route& route, const Envelope& envelope,
                     size_t payload_bytes, const auto& fill) {
  const size_t trailer_size = trailer_bytes(envelope.header.sealing);
  Packet frame = allocate_frame(ports, payload_bytes + trailer_size);
  if (!frame) return;
  const Head head = write_head(frame.data(), route, envelope, payload_bytes);
  uint8_t* const body = frame.data() + head.size;
  const size_t tail_bytes =
      write_tail(body + payload_bytes, trailer_size, payload_bytes, fill(body, head.crc));
  frame.narrow(0, head.size + payload_bytes + tail_bytes);
  ports.send(route.port_for(flow_of(envelope.header)), std::move(frame));
}

}  // namespace

size_t padded_size(size_t payload_bytes) { return payload_bytes + pad_for(payload_bytes).size(); }

uint16_t flow_of(const Header& header) {
  return header.kind >= Kind::kControl ? kControlFlow : flow_of_lane(header.lane);
}

Packet allocate_frame(Ports& ports, size_t body_bytes) {
  Packet frame = ports.buffers().allocate();
  if (frame && kMaxHeadBytes + body_bytes + kMaxPadBytes + kIcrcBytes <= frame.size()) return frame;
  ports.counters().drop(frame ? Drop::kOversized : Drop::kNoBuffer);
  return {};
}

Head write_head(uint8_t* frame, const Route& route, const Envelope& envelope,
                size_t payload_bytes) {
  const Header& header = envelope.header;
  const Ethernet ethernet{route.remote.mac, route.local.mac, route.vlan, kEtherTypeIpv4};
  const size_t pad_bytes = pad_for(payload_bytes).size();
  const size_t udp_bytes =
      kTransportBytes + payload_bytes + trailer_bytes(header.sealing) + pad_bytes + kIcrcBytes;
  const auto tos = static_cast<uint8_t>(dscp_of(header.traffic) << 2 | kEcnCapable);
  uint8_t* const ip = frame + ethernet.size();
  uint8_t* const udp = ip + kIpv4Bytes;

  write_ethernet(frame, ethernet);
  write_ipv4(ip, {route.local.ip, route.remote.ip, kProtocolUdp, tos, udp_bytes});
  store_be(udp, flow_of(header));
  store_be(udp + 2, route.udp_port);
  store_be(udp + 4, static_cast<uint16_t>(udp_bytes));
  store_be<uint16_t>(udp + 6, 0);
  write_bth(udp + kUdpBytes, {.pad_bytes = static_cast<uint8_t>(pad_bytes),
                              .destination = route.queue_pair,
                              .ack_request = envelope.ack_request,
                              .psn = envelope.psn});
  write_header(udp + kUdpBytes + kBthBytes, header, route.tenant);
  return {ethernet.size() + kIpv4Bytes + kTransportBytes,
          begin_icrc({ip, kIpv4Bytes + kTransportBytes})};
}

uint32_t write_payload(const Route& route, ConstBytes payload, uint8_t* body, uint32_t crc) {
  if (!route.is_loopback()) return extend_crc_copying(crc, payload, body);
  copy_bytes(body, payload);
  return 0;
}

size_t write_tail(uint8_t* trailer, size_t trailer_size, size_t payload_bytes, uint32_t crc) {
  const ConstBytes pad = pad_for(payload_bytes);
  const size_t covered = trailer_size + pad.size();
  copy_bytes(trailer + trailer_size, pad);
  store(trailer + covered, extend_crc(crc, {trailer, covered}));
  return covered + kIcrcBytes;
}

void send_behind_head(Ports& ports, PortId port, bool has_icrc, ConstBytes head, uint32_t head_term,
                      const SharedPayload& payload) {
  check(!payload.is_sealed || payload.sealed_copy, "a payload in the clear is still plaintext");
  const ConstBytes pad = pad_for(payload.size());
  std::array<uint8_t, kMaxPadBytes + kIcrcBytes> tail{};
  if (has_icrc) {
    if (!payload.crc) payload.crc = extend_crc(extend_crc(0, payload.packet.bytes()), pad);
    store(&tail[kMaxPadBytes], head_term ^ *payload.crc);
  }
  ports.send_shared(port, head, payload.packet, std::span(tail).last(pad.size() + kIcrcBytes));
}

void send_frame(Ports& ports, const Route& route, const Envelope& envelope, ConstBytes payload) {
  check(!route.is_sealed() || envelope.header.kind == Kind::kRefusal,
        "with keys, no content leaves in the clear");
  send_contiguous(ports, route, envelope, payload.size(), [&](uint8_t* body, uint32_t crc) {
    return write_payload(route, payload, body, crc);
  });
}

void send_frame(Ports& ports, const Route& route, const Envelope& envelope,
                const SharedPayload& payload) {
  check(!route.is_sealed(), "with keys, no content leaves in the clear");
  std::array<uint8_t, kMaxHeadBytes> bytes;
  const Head head = write_head(bytes.data(), route, envelope, payload.size());
  send_behind_head(ports, route.port_for(flow_of(envelope.header)), !route.is_loopback(),
                   std::span(bytes).first(head.size),
                   CrcSuffix(0, padded_size(payload.size())).after(head.crc), payload);
}

void send_sealed(Ports& ports, const Route& route, const Envelope& envelope, const Sealer& sealer,
                 ConstBytes payload) {
  send_contiguous(ports, route, envelope, payload.size(), [&](uint8_t* body, uint32_t crc) {
    sealer.write(body - kCoveredHeadBytes, nullptr, payload, body, body + payload.size());
    return extend_crc(crc, {body, payload.size()});
  });
}

void send_sealed(Ports& ports, const Route& route, const Envelope& envelope, const Sealer& sealer,
                 const SharedPayload& payload) {
  std::array<uint8_t, kMaxHeadBytes> head_bytes;
  std::array<uint8_t, trailer_bytes(Sealing::kGroup) + kMaxPadBytes + kIcrcBytes> tail_bytes;
  const Packet& body = payload.on_wire();
  const Head head = write_head(head_bytes.data(), route, envelope, body.size());
  sealer.write(head_bytes.data() + head.size - kCoveredHeadBytes, &payload.seal, {}, nullptr,
               tail_bytes.data());
  if (!payload.crc) payload.crc = extend_crc(0, body.bytes());
  const size_t tail_size =
      write_tail(tail_bytes.data(), trailer_bytes(envelope.header.sealing), body.size(),
                 CrcSuffix(*payload.crc, body.size()).after(head.crc));
  ports.send_shared(route.port_for(flow_of(envelope.header)), {head_bytes.data(), head.size}, body,
                    {tail_bytes.data(), tail_size});
}

}  // namespace weir
