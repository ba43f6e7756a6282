#include <catch2/catch.hpp>
#include <ranges>
#include <set>

#include "common/base/random.h"
#include "common/wire/frame.h"
#include "host/datapath/host_engine.h"
#include "switch/datapath/switch_engine.h"
#include "tools/weir/sim/node.h"

namespace weir {
namespace {

using sim::Frame;

constexpr Duration kTurn = std::chrono::microseconds(200);

struct RecordingPorts final : Ports {
  Buffers& buffers() override { return heap; }
  Counters& counters() override { return tally; }
  size_t count() const override { return 2; }
  bool has_room(PortId /*port*/) const override { return true; }
  void send(PortId /*port*/, Packet frame) override {
    if (sent.size() >= capacity) return tally.drop(Drop::kQueueFull);
    sent.emplace_back(frame.bytes().begin(), frame.bytes().end());
  }
  void send_shared(PortId /*port*/, ConstBytes head, const Packet& body, ConstBytes tail) override {
    Frame& frame = sent.emplace_back();
    for (const ConstBytes part : {head, ConstBytes(body.bytes()), tail}) {
      frame.insert(frame.end(), part.begin(), part.end());
    }
  }
  void deliver(Engine& engine, const Frame& frame, Time now) {
    Packet packet = copy_to_packet(heap, frame);
    engine.receive({}, {&packet, 1}, now);
  }

  sim::HeapBuffers heap{largest_frame(9000)};
  Counters tally;
  std::vector<Frame> sent;
  size_t capacity = SIZE_MAX;
};

Route route_to_switch() {
  const Fabric fabric = star_fabric(1);
  return {.local = fabric.hosts[0].address, .remote = fabric.controller().address};
}

std::optional<RxPacket> accept(RecordingPorts& ports, const Frame& frame) {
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

void post_some(Member& member, uint64_t seed, std::vector<uint8_t>& tensor, Time now) {
  if (!member.can_post()) return;
  const Duration timeout = std::chrono::hours(1);
  Signature signature{10'000, static_cast<CollectiveKind>(seed % 5), DataType::kFloat16};
  signature.reproducible = signature.reduces() && seed % 2 == 0;
  member.post({signature, timeout, tensor.data(), tensor.data()}, now);

  const Rank rank = member.membership().request().rank;
  const Transfer message{.side = rank == 0 ? Side::kSend : Side::kReceive,
                         .peer = static_cast<Rank>(1 - rank),
                         .signature = {tensor.size(), CollectiveKind::kMessage},
                         .data = tensor.data(),
                         .timeout = timeout};
  member.post(static_cast<TransferId>(now.time_since_epoch() / kTurn), message, now);
}

// Two hosts and a switch, each of which gets its own frames and scrambled copies of them.
void run_with_nonsense(uint64_t seed, Aggregators aggregators,
                       std::array<RecordingPorts, 3>& ports) {
  const Fabric fabric = star_fabric(2);
  Random random(seed);
  std::vector<uint8_t> tensor(40'000);
  HostEngine first(fabric, fabric.hosts[0], seed, ports[0]);
  HostEngine second(fabric, fabric.hosts[1], ~seed, ports[1]);
  SwitchEngine fabric_switch(fabric, fabric.switches[0], ports[2]);
  const std::array<Engine*, 3> engines{&first, &second, &fabric_switch};
  const std::array macs{fabric.hosts[0].address.mac, fabric.hosts[1].address.mac,
                        fabric.switches[0].address.mac};
  const std::array members{&first.join({"t", "j", 0, 2, std::chrono::hours(1), aggregators}, {}),
                           &second.join({"t", "j", 1, 2, std::chrono::hours(1), aggregators}, {})};
  for (Time now{}; now < Time(12 * kTurn); now += kTurn) {
    for (Member* const member : members) post_some(*member, seed, tensor, now);
    for (size_t from = 0; from < engines.size(); ++from) {
      engines[from]->transmit(now);
      for (const Frame& frame : std::exchange(ports[from].sent, {})) {
        const auto to =
            static_cast<size_t>(std::ranges::find(macs, load<Mac>(frame.data())) - macs.begin());
        if (random.chance(0.2)) ports.at(to).deliver(*engines[to], scramble(frame, random), now);
        ports.at(to).deliver(*engines[to], frame, now);
      }
    }
  }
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
       {uint64_t{1} << 40, CollectiveKind::kReduce, DataType::kBfloat16, Op::kMax, true, 300},
       256,
       true,
       301}};
  send_frame(ports, route, envelope, payload);
  send_frame(ports, route, envelope, SharedPayload(copy_to_packet(ports.heap, payload)));
  REQUIRE(ports.sent[0] == ports.sent[1]);
  CHECK((ports.sent[0].size() - kEthernetBytes) % 4 == 0);

  const RxPacket packet = accept(ports, ports.sent[0]).value();
  CHECK(std::ranges::equal(packet.payload.bytes(), payload));
  CHECK(packet.reply_route.vlan == route.vlan);
  send_frame(ports, route, packet.envelope, payload);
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
  const Route edge{.remote = route_to_switch().local, .queue_pair = QueuePair{21}};
  const std::vector<Control> messages{
      {Token{1}, control::Join{3, 4, 1500, QueuePair{17}, 5, "tenant", "jöb", "h3",
                               Aggregators::kServer, true, 2}},
      {Token{2}, control::Accept{0xdeadbeef}},
      {Token{3}, control::Alive{}},
      {Token{3}, control::Activity{true, false, true, false, true}},
      {Token{4}, control::Leave{Departure::kFailed, 7, 8, Cause::kMismatch, "they disagree"}},
      {Token{5}, control::Wait{}},
      {Token{6},
       control::Offer{{{1, 2}, 4, 1024, 2, 64, Aggregators::kSharded, FallbackReason::kPoolFull},
                      QueuePair{20},
                      3,
                      {{route_to_switch().local, QueuePair{19}, true}}}},
      {Token{7}, control::Run{}},
      {Token{8}, control::End{failure, {0, 9, kMaxRanks - 1}}},
      {Token{9}, control::Report{12, true, true, 5, {7, 8}, {2}}},
      {Token{10}, control::Relay{{failure, {1}, true}}},
      {Token{11},
       control::Install{
           {{1, 2}, 4, 1024, 2, 64}, "tenant", 3, 2, {1, 1, edge, {{edge, 3, Branch::kHost}}}}},
      {Token{12},
       control::Lease{{1, 2}, 1, control::Lease::Order::kRun, {CollectiveNumber(5), 6}, {2}}},
      {Token{13}, control::Installed{{1, 2},
                                     1,
                                     control::Installed::State::kRunning,
                                     3,
                                     4,
                                     {12},
                                     Failure{Cause::kMismatch},
                                     true}},
      {Token{14}, control::Standby{{2, 7, true, {0, 9}}, {3, 8, true, {4}}}},
      {Token{15}, control::Survivors{{2, 7, false, {0, 9}}, {1, 2}}},
      {Token{UINT64_MAX}, control::Gone{failure}}};
  RecordingPorts ports;
  for (const Control& message : messages) {
    send_control(ports, route_to_switch(), message);
    const ConstBytes payload = read_frame(ports.sent.back()).value().payload;
    CHECK((parse_control(payload) == message));
    for (size_t size = 0; size < payload.size(); ++size)
      REQUIRE_FALSE(parse_control(payload.first(size)));
  }
}

TEST_CASE("the ranks to blame follow the fields of the first release") {
  const Failure failure{Cause::kPeerDied, 9, "rank 3 died", {3, 70}};
  const std::vector<Control> messages{{Token{1}, control::Leave{.blamed = {3}}},
                                      {Token{2}, control::Leave{.stands_by = true}},
                                      {Token{3}, control::End{failure, {3}}},
                                      {Token{4}, control::Gone{failure}}};
  RecordingPorts ports;
  for (const Control& message : messages) {
    send_control(ports, route_to_switch(), message);
    CHECK((parse_control(read_frame(ports.sent.back()).value().payload) == message));
  }
}

TEST_CASE("an Offer without its last fields may be filled with any number of zeros") {
  const Control offer{Token{1}, control::Offer{{{1, 2}, 4, 1024, 2, 64}, QueuePair{20}}};
  RecordingPorts ports;
  send_control(ports, route_to_switch(), offer);
  const ConstBytes payload = read_frame(ports.sent.back()).value().payload;
  CHECK((parse_control(payload) == offer));
  const auto is_whole = [&](size_t size) { return parse_control(payload.first(size)).has_value(); };
  CHECK(std::ranges::is_sorted(std::views::iota(size_t{0}, payload.size()), {}, is_whole));
}

TEST_CASE("the longest control messages fit the least MTU") {
  const Failure failure{.text = std::string(2 * kMaxControlTextBytes, 'x')};
  RecordingPorts ports;
  send_control(ports, route_to_switch(), {{}, control::End{failure, {kMaxRanks - 1}}});
  send_control(
      ports, route_to_switch(),
      {{}, control::Offer{.plan{.features{Features::kAll}}, .roster = Roster(ranks_per_offer(0))}});
  const Failure blaming{.text = failure.text, .blamed = {kMaxRanks - 1}};
  send_control(ports, route_to_switch(), {{}, control::End{blaming, blaming.blamed}});
  send_control(ports, route_to_switch(),
               {{}, control::Leave{.text = blaming.text, .blamed = blaming.blamed}});
  send_control(
      ports, route_to_switch(),
      {{}, control::Standby{{.survivors = blaming.blamed}, {.unawaited = blaming.blamed}}});
  const control::Report full{.uncalled = {kMaxRanks - 1}, .laggards = {kMaxRanks - 1}};
  send_control(ports, route_to_switch(), {{}, control::Installed{.report = full}});
  send_control(ports, route_to_switch(), {{}, control::Installed{.dispute = failure}});
  const Vertex page{.parent = Route{}, .children = std::vector<Branch>(kChildrenPerInstall)};
  send_control(ports, route_to_switch(),
               {{}, control::Install{.tenant = std::string(128, 'x'), .vertex = page}});
  for (const Frame& frame : ports.sent) CHECK(frame.size() - kEthernetBytes <= kMinMtu);
}

TEST_CASE("payloads fit the MTU") {
  CHECK(payload_bytes_for(1500) == 1024);
  CHECK(payload_bytes_for(4500) == 4096);
  CHECK(payload_bytes_for(9000) == 8192);
}

TEST_CASE("nonsense with a valid ICRC stops neither engine, and leaks no buffer") {
  const Aggregators aggregators = GENERATE(Aggregators::kSwitch, Aggregators::kSharded);
  uint64_t malformed = 0;
  for (uint64_t seed = 0; seed < 300; ++seed) {
    std::array<RecordingPorts, 3> ports;
    run_with_nonsense(seed, aggregators, ports);
    for (const RecordingPorts& node : ports) {
      REQUIRE(node.heap.in_use() == 0);
      malformed += node.tally.dropped(Drop::kMalformed);
    }
  }
  CHECK(malformed > 300);
}

TEST_CASE("heartbeats of many jobs that were once sent together are spread out from then on") {
  constexpr size_t kJobs = 1000;
  const Fabric fabric = star_fabric(2);
  RecordingPorts ports;
  HostEngine host(fabric, fabric.hosts[0], 1, ports);
  for (size_t job = 0; job < kJobs; ++job)
    host.join({"t", std::to_string(job), 0, 2, std::chrono::hours(1)}, {});
  host.transmit({});
  REQUIRE(std::exchange(ports.sent, {}).size() >= kJobs);

  size_t sent = 0;
  for (int millisecond = 1; millisecond <= 200; ++millisecond) {
    host.transmit(Time(std::chrono::milliseconds(millisecond)));
    const size_t burst = std::exchange(ports.sent, {}).size();
    REQUIRE(burst < 100);
    sent += burst;
  }
  CHECK(sent >= kJobs);
}

TEST_CASE("a full TX queue does not drop the same jobs' frames every time") {
  constexpr size_t kJobs = 100;
  const Fabric fabric = star_fabric(2);
  RecordingPorts ports;
  ports.capacity = kJobs / 2;
  HostEngine host(fabric, fabric.hosts[0], 1, ports);
  for (size_t job = 0; job < kJobs; ++job)
    host.join({"t", std::to_string(job), 0, 2, std::chrono::hours(1)}, {});

  std::set<Token> heard;
  for (int turn = 0; turn < 3; ++turn) {
    host.transmit(Time(turn * kHeartbeatInterval));
    for (const Frame& frame : std::exchange(ports.sent, {})) {
      if (const auto read = read_frame(frame))
        heard.insert(parse_control(read->payload, kNoTenant).value().token);
    }
  }
  CHECK(heard.size() == kJobs);
  // A turn ends with the first frame that is lost.
  CHECK(ports.tally.dropped(Drop::kQueueFull) <= 3);
}

}  // namespace weir
