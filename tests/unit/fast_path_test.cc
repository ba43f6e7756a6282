// The two halves of the fast path, against the general path.
#include <catch2/catch.hpp>

#include "common/base/random.h"
#include "common/transport/sack_tracker.h"
#include "common/wire/frame.h"
#include "common/wire/rx_run.h"
#include "common/wire/tx_run.h"
#include "tests/unit/fake_ports.h"

namespace weir {
namespace {

const Route kRouteOfRuns{.local = {{{2, 1}}, Ipv4{1}}, .remote = {{{2, 2}}, Ipv4{2}}};

// What the owner of a connection sees of one frame.
using Seen = std::tuple<uint32_t, FrameBytes, FrameBytes>;

// Receives the frames as one burst, or one by one. It drops the chunk numbered `unwanted`.
std::vector<Seen> receive_all(FakePorts& ports, const std::vector<FrameBytes>& frames,
                              size_t burst_size, uint32_t unwanted) {
  Endpoint endpoint(kRouteOfRuns.remote, kRoceUdpPort, ports);
  std::vector<Seen> seen;
  const auto general_path = [&](Packet frame, RxRun& run) {
    const Ethernet ethernet = parse_ethernet(frame.bytes()).value();
    auto packet = endpoint.accept({}, ethernet, std::move(frame));
    if (!packet) return;
    packet->run = &run;
    do {
      FrameBytes header(kHeaderBytes);
      write_header(header.data(), packet->envelope.header);
      const ConstBytes payload = packet->payload.bytes();
      seen.emplace_back(packet->envelope.psn, header, FrameBytes(payload.begin(), payload.end()));
      if (packet->envelope.header.chunk == unwanted) ports.tally.drop(Drop::kDuplicate);
    } while (next_in_run(*packet));
  };
  std::vector<Packet> packets;
  packets.reserve(frames.size());
  for (const FrameBytes& frame : frames) packets.push_back(copy_to_packet(ports.heap, frame));
  for (size_t first = 0; first < packets.size(); first += burst_size)
    receive_burst(std::span(packets).subspan(first, burst_size), ports, false, general_path);
  return seen;
}

std::vector<FrameBytes> frames_of_a_run(uint32_t count, size_t payload_bytes) {
  FakePorts ports(1);
  for (uint32_t chunk = 0; chunk < count; ++chunk) {
    send_frame(
        ports, kRouteOfRuns,
        {.psn = (0xfffffd + chunk) & kLow24Bits, .header = {.kind = Kind::kResult, .chunk = chunk}},
        FrameBytes(payload_bytes, static_cast<uint8_t>(chunk)));
  }
  return ports.take({});
}

}  // namespace

TEST_CASE("a run sends the same frames as the general path") {
  Random random(1);
  FakePorts ports(1);
  Route route = kRouteOfRuns;
  route.vlan = GENERATE(std::optional<uint16_t>(), std::optional<uint16_t>(0x6005));
  FrameBytes payload(GENERATE(1U, 2U, 3U, 4U, 63U, 1024U));
  Envelope envelope{.psn = 5,
                    .header = {.kind = Kind::kResult, .ack_bits = random.next(), .chunk = 6}};
  TxRun run(ports, route, envelope, payload.size());
  for (int frame = 0; frame < 100; ++frame) {
    const Psn psn(static_cast<int64_t>(random.next() >> 8));
    const ChunkNumber chunk(static_cast<int64_t>(random.next() >> 8));
    envelope.psn = psn.wire();
    envelope.header.chunk = chunk.wire();
    payload[random.below(payload.size())] = static_cast<uint8_t>(random.next());
    send_frame(ports, route, envelope, payload);
    run.send(psn, chunk, payload);
    run.send(psn, chunk, SharedPayload(copy_to_packet(ports.heap, payload)));
    const std::vector<FrameBytes> sent = ports.take({});
    REQUIRE(sent.at(1) == sent.at(0));
    REQUIRE(sent.at(2) == sent.at(0));
  }
}

TEST_CASE("a run's followers are acknowledged as if one by one") {
  Random random(2);
  SackTracker at_once;
  SackTracker one_by_one;
  Time now{};
  for (Psn first; first.index() < 20'000; now += std::chrono::microseconds(random.below(100))) {
    const auto followers = static_cast<unsigned>(1 + random.below(kBurstFrames - 1));
    at_once.record(first.wire(), true, false, now);
    at_once.record_followers((first + followers).wire(), followers, now);
    for (unsigned step = 0; step <= followers; ++step)
      one_by_one.record((first + step).wire(), true, false, now);
    REQUIRE(at_once.ack_due() == one_by_one.ack_due());
    const int64_t jump = random.chance(0.7) ? 0 : static_cast<int64_t>(random.below(80)) - 30;
    first = first + followers + 1 + jump;
    if (random.chance(0.3)) continue;
    Header one;
    Header other;
    at_once.report(one);
    one_by_one.report(other);
    REQUIRE(std::pair(one.ack_psn, one.ack_bits) == std::pair(other.ack_psn, other.ack_bits));
  }
}

TEST_CASE("all but the first frame of a run take the fast path") {
  const auto frames = frames_of_a_run(8, GENERATE(0U, 1U, 64U, 1023U));
  FakePorts fast(1);
  FakePorts general(1);
  CHECK(receive_all(fast, frames, 8, UINT32_MAX) == receive_all(general, frames, 1, UINT32_MAX));
  CHECK(fast.tally.fast_path_frames == 7);
  CHECK(fast.tally.received.used == 8);
  CHECK(general.tally.fast_path_frames == 0);
}

TEST_CASE("a run with any byte changed is received as if frame by frame") {
  const bool is_repaired = GENERATE(false, true);
  const uint32_t unwanted = GENERATE(0U, 2U, UINT32_MAX);
  const auto intact = frames_of_a_run(4, 16);
  for (size_t victim = 0; victim < intact.size(); ++victim) {
    for (size_t at = 0; at < intact[victim].size(); ++at) {
      CAPTURE(is_repaired, unwanted, victim, at);
      auto frames = intact;
      frames[victim][at] ^= static_cast<uint8_t>(1 << (at + victim) % 8);
      if (is_repaired) repair_checksums(frames[victim]);
      FakePorts fast(1);
      FakePorts general(1);
      REQUIRE(receive_all(fast, frames, 4, unwanted) == receive_all(general, frames, 1, unwanted));
      REQUIRE(fast.tally.received.used == general.tally.received.used);
      REQUIRE(fast.tally.received.dropped == general.tally.received.dropped);
      REQUIRE(fast.tally.lane_frames == general.tally.lane_frames);
    }
  }
}

}  // namespace weir
