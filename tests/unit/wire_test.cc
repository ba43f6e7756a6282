#include <catch2/catch.hpp>

#include "common/base/random.h"
#include "host/core/host_core.h"
#include "switch/core/switch_core.h"
#include "tools/sim/frames.h"
#include "tools/sim/node.h"

namespace weir {
namespace {

using sim::Frame;

struct RecordingPorts final : Ports {
  Buffers& buffers() override { return heap; }
  Counters& counters() override { return tally; }
  size_t count() const override { return 2; }
  bool has_room(PortId /*port*/) const override { return true; }
  void send(PortId /*port*/, Packet frame) override {
    sent.emplace_back(frame.bytes().begin(), frame.bytes().end());
  }
  void send_shared(PortId /*port*/, ConstBytes head, const Packet& body, ConstBytes tail) override {
    Frame& frame = sent.emplace_back();
    for (const ConstBytes part : {head, ConstBytes(body.bytes()), tail}) {
      std::ranges::copy(part, std::back_inserter(frame));
    }
  }
  void deliver(Core& core, const Frame& frame, Time now) {
    Packet packet = copy_to_packet(heap, frame);
    core.receive({}, {&packet, 1}, now);
  }

  sim::HeapBuffers heap{largest_frame(9000)};
  Counters tally;
  std::vector<Frame> sent;
};

Route route_to_switch() {
  const Fabric fabric = star_fabric(1);
  return {.local = fabric.hosts[0].address, .remote = fabric.controller().address};
}

std::optional<Message> accept(RecordingPorts& ports, const Frame& frame) {
  Endpoint endpoint(route_to_switch().remote, kRoceUdpPort, ports);
  return endpoint.accept({}, parse_ethernet(frame).value(), copy_to_packet(ports.heap, frame));
}

// Changes a few bytes after the UDP header, and repairs the ICRC.
Frame scramble(Frame frame, Random& random) {
  constexpr size_t kFirst = kEthernetBytes + kIpv4Bytes + kUdpBytes;
  const size_t end = frame.size() - kIcrcBytes;
  for (uint64_t left = 1 + random.below(3); left > 0; --left) {
    uint8_t& byte = frame[kFirst + random.below(std::min<size_t>(end - kFirst, 130))];
    byte = static_cast<uint8_t>(random.chance(0.5) ? random.next() : byte + random.below(5) - 2);
  }
  store(&frame[end], begin_icrc({&frame[kEthernetBytes], end - kEthernetBytes}));
  return frame;
}

}  // namespace

TEST_CASE("a frame comes back as it was sent, whether its payload is shared or copied") {
  RecordingPorts ports;
  Route route = route_to_switch();
  route.vlan = GENERATE(std::optional<uint16_t>(), std::optional<uint16_t>(0x6005));
  const Frame payload(GENERATE(0U, 1U, 2U, 3U, 8192U), 0x42);
  const Envelope envelope{
      0xabcdef,
      true,
      {Kind::kResult,
       {7, 3},
       2,
       11,
       0x8000000000000001,
       12,
       13,
       14,
       15,
       {uint64_t{1} << 40, CollectiveKind::kAllreduce, DataType::kBfloat16, Op::kMax, true},
       256}};
  send_frame(ports, route, envelope, payload);
  send_frame(ports, route, envelope, SharedPayload(copy_to_packet(ports.heap, payload)));
  REQUIRE(ports.sent[0] == ports.sent[1]);
  CHECK((ports.sent[0].size() - kEthernetBytes) % 4 == 0);

  const Message message = accept(ports, ports.sent[0]).value();
  CHECK(std::ranges::equal(message.payload.bytes(), payload));
  CHECK(message.reply_route.vlan == route.vlan);
  send_frame(ports, route, message.envelope, payload);
  CHECK(ports.sent[2] == ports.sent[0]);
}

TEST_CASE("any flipped bit is caught, but for the fields that the network may change") {
  RecordingPorts ports;
  send_frame(ports, route_to_switch(), {}, Frame(40, 1));
  std::vector<size_t> passed;
  for (size_t bit = 8 * kEthernetBytes; bit < 8 * ports.sent[0].size(); ++bit) {
    Frame frame = ports.sent[0];
    frame[bit / 8] ^= static_cast<uint8_t>(1 << (bit % 8));
    if (accept(ports, frame) && bit % 8 == 0) passed.push_back(bit / 8);
  }
  // The UDP checksum, and the BTH's congestion bits.
  CHECK(passed == std::vector<size_t>{40, 41, 46});
}

TEST_CASE("a frame that is cut short is dropped and counted") {
  RecordingPorts ports;
  send_frame(ports, route_to_switch(), {}, Frame(40, 1));
  const Frame whole = ports.sent[0];
  for (size_t size = kEthernetBytes; size < whole.size(); ++size) {
    REQUIRE_FALSE(accept(ports, {whole.data(), whole.data() + size}));
  }
  CHECK(ports.tally.dropped(Drop::kMalformed) == whole.size() - kEthernetBytes);
}

TEST_CASE("control messages come back as they were sent, and never from a part") {
  const Failure failure{Cause::kTimeout, 9, "rank 3 never called it"};
  const std::vector<Control> messages{
      {Token{1}, control::Join{3, 4, 1500, QueuePair{17}, 5, "tenant", "jöb", "h3"}},
      {Token{2}, control::Accept{0xdeadbeef}},
      {Token{3}, control::Alive{}},
      {Token{4}, control::Leave{Departure::kTimedOut, 7, 8}},
      {Token{5}, control::Wait{}},
      {Token{6}, control::Offer{{{1, 2}, 4, 1024, 2, 64}, QueuePair{20}}},
      {Token{7}, control::Run{}},
      {Token{8}, control::End{failure}},
      {Token{UINT64_MAX}, control::Gone{failure}}};
  RecordingPorts ports;
  for (const Control& message : messages) {
    send_control(ports, route_to_switch(), message);
    const ConstBytes payload = sim::read_frame(ports.sent.back()).value().payload;
    CHECK((parse_control(payload) == message));
    for (size_t size = 0; size < payload.size(); ++size)
      REQUIRE_FALSE(parse_control(payload.first(size)));
  }
}

TEST_CASE("payloads fit the MTU") {
  CHECK(payload_bytes_for(1500) == 1024);
  CHECK(payload_bytes_for(4500) == 4096);
  CHECK(payload_bytes_for(9000) == 8192);
}

TEST_CASE("nonsense with a valid ICRC stops neither core, and leaks no buffer") {
  const Fabric fabric = star_fabric(1);
  uint64_t malformed = 0;
  for (uint64_t seed = 0; seed < 300; ++seed) {
    Random random(seed);
    RecordingPorts up;
    RecordingPorts down;
    {
      std::vector<uint8_t> tensor(40'000);
      HostCore host(fabric, fabric.hosts[0], seed, up);
      SwitchCore fabric_switch(fabric, fabric.controller(), down);
      Member& member = host.join({"t", "j", 0, 1, std::chrono::hours(1)}, {});
      const Signature signature{20'000, {}, DataType::kFloat16, Op::kSum, seed % 2 == 0};
      for (Time now{}; now < Time(std::chrono::milliseconds(6));
           now += std::chrono::microseconds(200)) {
        if (member.can_post())
          member.post({signature, std::chrono::hours(1), tensor.data(), tensor.data()}, now);
        const auto carry = [&](Core& from, RecordingPorts& out, Core& to, RecordingPorts& in) {
          from.transmit(now);
          for (const Frame& frame : std::exchange(out.sent, {})) {
            if (random.chance(0.3)) in.deliver(to, scramble(frame, random), now);
            in.deliver(to, frame, now);
          }
        };
        carry(host, up, fabric_switch, down);
        carry(fabric_switch, down, host, up);
      }
    }
    REQUIRE(up.heap.in_use() + down.heap.in_use() == 0);
    malformed += up.tally.dropped(Drop::kMalformed) + down.tally.dropped(Drop::kMalformed);
  }
  CHECK(malformed > 300);
}

}  // namespace weir
