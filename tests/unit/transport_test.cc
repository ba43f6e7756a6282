#include <catch2/catch.hpp>

#include "common/transport/class_selector.h"
#include "common/transport/sack_tracker.h"
#include "common/transport/send_window.h"
#include "common/wire/link_model.h"

namespace weir {
namespace {

using namespace std::chrono_literals;

struct Edge {
  void send(int64_t chunk, bool arrives) {
    carry(send_window.send({Kind::kResult, chunk}, now), arrives);
  }
  void carry(Psn psn, bool arrives) {
    if (arrives) sack.record(psn.wire(), true, false, now);
  }
  void acknowledge(Duration after = 10us) {
    Header header;
    sack.report(header);
    now += after;
    send_window.acknowledge(header.ack_psn, header.ack_bits, false, now);
  }
  std::vector<int64_t> lost() {
    std::vector<int64_t> chunks;
    send_window.settle(now);
    while (send_window.has_lost()) chunks.push_back(send_window.take_lost().number);
    return chunks;
  }

  SendWindow send_window;
  SackTracker sack;
  Time now{1s};
};

}  // namespace

TEST_CASE("only what was lost is repeated, across the wrap of the PSN") {
  Edge edge;
  std::vector<int64_t> lost;
  for (int64_t chunk = 0; chunk < 600; ++chunk) {
    edge.send(chunk, chunk != 5 && chunk != 255 && chunk != 256);
    if (chunk % 20 == 19) edge.acknowledge();
    for (const int64_t number : edge.lost()) lost.push_back(number);
  }
  CHECK(lost == std::vector<int64_t>{5, 255, 256});
  CHECK(edge.send_window.probe_due() == kNever);
}

TEST_CASE("a gap is reported at once, and a run of packets after a delay") {
  Edge edge;
  edge.send(0, true);
  CHECK(edge.sack.ack_due() == edge.now + kAckDelay);
  edge.send(1, false);
  edge.send(2, true);
  CHECK(edge.sack.ack_due() == edge.now);
}

TEST_CASE("a lost tail is found by a probe, and a slow peer costs no payload") {
  Edge edge;
  const bool arrives = GENERATE(false, true);
  edge.send(7, arrives);
  for (int silent = 0; silent < 20; ++silent) {
    edge.now = edge.send_window.probe_due();
    CHECK(edge.lost().empty());
    edge.carry(edge.send_window.send_probe(edge.now), silent == 19);
  }
  edge.acknowledge();
  CHECK(edge.lost() == (arrives ? std::vector<int64_t>{} : std::vector<int64_t>{7}));
}

TEST_CASE("the first probe follows the RTT, and delayed acknowledgements do not put it off") {
  Edge edge;
  const Duration rtt = GENERATE(as<Duration>(), 2us, 40us);
  for (int64_t chunk = 0; chunk < 50; ++chunk) {
    edge.send(chunk, true);
    edge.acknowledge(chunk % 2 == 0 ? rtt : rtt + kAckDelay);
  }
  edge.send(50, false);
  CHECK(edge.send_window.probe_due() == edge.now + 2 * rtt);
  // A long burst may take the peer longer, unless the path has shown that it loses packets.
  for (int64_t chunk = 51; chunk < 60; ++chunk) edge.send(chunk, false);
  CHECK(edge.send_window.probe_due() == edge.now + 2 * rtt + std::max<Duration>(4 * rtt, 20us));
  edge.send_window.lose_all();
  for (int64_t chunk = 50; chunk < 60; ++chunk) edge.send(chunk, false);
  CHECK(edge.send_window.probe_due() == edge.now + 2 * rtt);
}

TEST_CASE("probes back off less far on a path that has lost packets") {
  Edge edge;
  edge.send(0, true);
  edge.acknowledge(40us);
  const bool has_lost = GENERATE(false, true);
  edge.send(1, false);
  if (has_lost) edge.send_window.lose_all();
  edge.send(2, false);
  for (int probe = 0; probe < 20; ++probe)
    edge.send_window.send_probe(edge.now = edge.send_window.probe_due());
  CHECK(edge.send_window.probe_due() == edge.now + (has_lost ? 10ms : 100ms));
}

TEST_CASE("probes learn of a peer that has become slow, and then wait for it") {
  Edge edge;
  edge.send(0, true);
  edge.acknowledge(2us);
  unsigned probes = 0;
  for (int64_t chunk = 1; chunk < 100; ++chunk) {
    edge.send(chunk, true);
    const Time scheduled = edge.now + 400us;
    for (probes = 0; edge.send_window.probe_due() < scheduled; ++probes) {
      edge.now = edge.send_window.probe_due();
      edge.carry(edge.send_window.send_probe(edge.now), true);
    }
    edge.acknowledge(scheduled - edge.now);
  }
  CHECK(probes <= 1);
}

TEST_CASE("on a long path that has lost a packet, the first probe does not wait for an RTT") {
  Edge edge;
  for (int64_t chunk = 0; chunk < 4; ++chunk) edge.send(chunk, chunk > 0);
  edge.acknowledge(8ms);
  edge.send(0, false);
  CHECK(edge.send_window.probe_due() == edge.now + 1ms);
}

TEST_CASE("silence counts the waits between probes, and not a suspension") {
  Edge edge;
  edge.send(0, false);
  edge.send_window.send_probe(edge.now + 1h);
  CHECK(edge.send_window.silence() < 1ms);
}

TEST_CASE("tolerant data moves to the lossless class after an overflow, unless that is stalled") {
  ClassSelector selector(FlowControl::kTolerant);
  const Time now(1s);
  CHECK(selector.traffic() == TrafficClass::kLossy);
  CHECK(selector.note_overflow(10us, now));
  CHECK_FALSE(selector.note_overflow(10us, now + 10us));
  selector.note_lossless_rtt(500us);
  CHECK(selector.traffic() == TrafficClass::kLossy);
  CHECK(selector.note_overflow(10us, now + 1ms));
  selector.note_lossless_rtt(20us);
  CHECK(selector.traffic() == TrafficClass::kLossless);
  selector.note_lossless_rtt(500us);
  CHECK(selector.traffic() == TrafficClass::kLossy);
  CHECK_FALSE(ClassSelector(FlowControl::kLossy).note_overflow(10us, now));
}

TEST_CASE("an acknowledgement of what was never sent is ignored") {
  Edge edge;
  edge.send(0, false);
  edge.send_window.acknowledge(Psn(40).wire(), UINT64_MAX, false, edge.now);
  CHECK(edge.lost().empty());
  CHECK(edge.send_window.probe_due() != kNever);
}

TEST_CASE("a shaper counts framing and delay") {
  Shaper shaper({.bits_per_second = 1'000'000'000, .delay = 5us});
  CHECK(shaper.arrival(976, Time()) == Time(13us));
  CHECK(shaper.arrival(976, Time()) == Time(21us));
  CHECK(shaper.backlog(Time(6us)) == 10us);
}

}  // namespace weir
