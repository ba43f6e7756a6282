#include "common/wire/hello.h"

#include <algorithm>

#include "common/kernels/crc.h"

namespace weir {
namespace {

constexpr uint16_t kHelloMagic = 0x574c;  // "WL"
constexpr uint8_t kHelloVersion = 1;

constexpr size_t kHelloVersionAt = 2;
constexpr size_t kRecordCountAt = 3;
constexpr size_t kEndAt = 4;
constexpr size_t kDigestAt = 8;
constexpr size_t kRecordsAt = 16;
constexpr size_t kRecordBytes = 8;
constexpr size_t kCrcBytes = 4;

constexpr size_t record_at(size_t index) { return kRecordsAt + index * kRecordBytes; }

void write_body(uint8_t* body, const LinkHello& hello) {
  store_be(body, kHelloMagic);
  body[kHelloVersionAt] = kHelloVersion;
  body[kRecordCountAt] = static_cast<uint8_t>(hello.count);
  store_be(body + kEndAt, hello.end);
  store_be(body + kDigestAt, hello.digest);
  for (size_t index = 0; index < hello.count; ++index) {
    store_be(body + record_at(index), hello.room[index].end);
    store_be(body + record_at(index) + 4, hello.room[index].changes);
  }
  const size_t crc_at = record_at(hello.count);
  store_be(body + crc_at, extend_crc(0, {body, crc_at}));
}

}  // namespace

void send_hello(Ports& ports, PortId port, const Mac& source, const LinkHello& hello) {
  Packet frame = ports.buffers().allocate();
  if (!frame) return ports.counters().drop(Drop::kNoBuffer);
  frame.narrow(0, std::max(kMinFrameBytes, kEthernetBytes + record_at(hello.count) + kCrcBytes));
  std::fill_n(frame.data(), kMinFrameBytes, 0);
  write_ethernet(frame.data(), {kHelloAddress, source, {}, kEtherTypeHello});
  write_body(frame.data() + kEthernetBytes, hello);
  ports.send(port, std::move(frame));
}

void send_hello(Ports& ports, PortId port, KeyProvider& key_provider, Ipv4 neighbour,
                const LinkHello& hello) {
  std::array<uint8_t, record_at(kMaxHelloRecords) + kCrcBytes> body;
  write_body(body.data(), hello);
  key_provider.send_hello(ports, port, neighbour,
                          std::span(body).first(record_at(hello.count) + kCrcBytes));
}

std::optional<Drop> parse_hello(ConstBytes body, LinkHello& hello) {
  if (body.size() < kRecordsAt) return Drop::kMalformed;
  if (load_be<uint16_t>(body.data()) != kHelloMagic) return Drop::kNotWeir;
  if (body[kHelloVersionAt] != kHelloVersion) return Drop::kWrongVersion;
  const size_t count = body[kRecordCountAt];
  const size_t crc_at = record_at(count);
  if (count > kMaxHelloRecords || body.size() < crc_at + kCrcBytes) return Drop::kMalformed;
  if (load_be<uint32_t>(&body[crc_at]) != extend_crc(0, body.first(crc_at))) return Drop::kBadHello;

  hello.end = load_be<uint32_t>(&body[kEndAt]);
  hello.digest = load_be<uint64_t>(&body[kDigestAt]);
  hello.count = count;
  for (size_t index = 0; index < count; ++index) {
    hello.room[index] = {load_be<uint32_t>(&body[record_at(index)]),
                         load_be<uint32_t>(&body[record_at(index) + 4])};
  }
  return {};
}

}  // namespace weir
