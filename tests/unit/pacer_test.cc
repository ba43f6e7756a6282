#include "common/transport/pacer.h"

#include <catch2/catch.hpp>

#include "common/base/turns.h"

namespace weir {
namespace {

using namespace std::chrono_literals;

constexpr size_t kPayloadBytes = 8192;

struct Sender {
  explicit Sender(Duration round_trip, Congestion algorithm = Congestion::kDcqcn)
      : trip(round_trip), pacer(algorithm, kPayloadBytes, counters) {
    rtt.sample({trip, true});
  }

  void mark(size_t in_flight = 16, unsigned marks = 1) {
    pacer.note_feedback({in_flight, marks, marks}, rtt, now);
  }

  // Sends as fast as it may, and returns how many chunks went.
  unsigned send_for(unsigned trips, size_t lead = 0, bool is_marked = false) {
    unsigned sent = 0;
    for (const Time end = now + trips * trip; now < end; now += trip / 100) {
      for (; pacer.is_paced() && pacer.next_send_time(0, lead, rtt, now) <= now; ++sent) {
        pacer.note_sent(kPayloadBytes, rtt, now);
        if (is_marked) mark(0);
      }
    }
    return sent;
  }

  Duration trip;
  Counters counters;
  Pacer pacer;
  RttEstimator rtt;
  Time now{1s};
};

struct MarkedSender : Sender {
  explicit MarkedSender(Duration round_trip, size_t in_flight = 16) : Sender(round_trip) {
    REQUIRE(!pacer.is_paced());
    mark(in_flight);
    REQUIRE(counters.rate_cuts == 1);
  }
};

double nscc_window_after(const Round& round) {
  return make_congestion_control(Congestion::kNscc)->next_window(16, round);
}

}  // namespace

TEST_CASE("marks cut the rate once in a round trip") {
  MarkedSender sender(100us);
  const double first = sender.pacer.window();
  CHECK(first == Approx(11.5));
  sender.now += 99us;
  sender.mark(16, 5);
  CHECK(sender.pacer.window() == first);
  sender.now += 1us;
  sender.mark();
  CHECK(sender.pacer.window() < 0.75 * first);
  CHECK(sender.counters.rate_cuts == 2);
}

TEST_CASE("the rate behaves alike on every time scale") {
  CHECK(MarkedSender(10us).send_for(20) == Approx(MarkedSender(10ms).send_for(20)).margin(1));
}

TEST_CASE("a sender that is always marked slows down but never stops") {
  MarkedSender sender(100us);
  sender.send_for(100, 0, true);
  const unsigned sent = sender.send_for(160, 0, true);
  CHECK(sent >= 10);
  CHECK(sent <= 20);
}

TEST_CASE("a sender that needs no more than its rate is unpaced after a long calm") {
  MarkedSender sender(100us);
  for (unsigned trip = 1; trip <= 256; ++trip)
    sender.pacer.note_sent(kPayloadBytes, sender.rtt, sender.now + trip * 100us);
  CHECK(sender.pacer.window() == Approx(11.5));
  sender.pacer.note_sent(kPayloadBytes, sender.rtt, sender.now + 1s);
  CHECK(!sender.pacer.is_paced());
}

TEST_CASE("calm raises the rate and then ends the pacing, but idleness does neither") {
  MarkedSender sender(100us, 4);
  sender.now += 10s;
  CHECK(sender.send_for(4) == Approx(MarkedSender(100us, 4).send_for(4)).margin(2));
  CHECK(sender.send_for(30) > 200);
  sender.send_for(50);
  CHECK(!sender.pacer.is_paced());
}

TEST_CASE("a rank that is ahead gives way") {
  CHECK(MarkedSender(100us).send_for(10, 24) == Approx(10 * 11.5 / 4).margin(3));
}

TEST_CASE("a paced sender waits for acknowledgements once a round trip's worth is out") {
  MarkedSender sender(100us);
  CHECK(sender.pacer.next_send_time(14, 0, sender.rtt, sender.now) <= sender.now);
  CHECK(sender.pacer.next_send_time(15, 0, sender.rtt, sender.now) == kNever);
}

TEST_CASE("a sender in a foreseen incast starts at the interval that it is given") {
  Sender sender(100us);
  sender.pacer.start_at(10us);
  CHECK(sender.send_for(1) == Approx(10).margin(1));
}

TEST_CASE("heavy loss counts as congestion, and scattered loss does not") {
  Sender sender(100us);
  CHECK_FALSE(sender.pacer.note_lost(3, 60, sender.rtt, sender.now));
  CHECK_FALSE(sender.pacer.is_paced());
  CHECK(sender.pacer.note_lost(20, 44, sender.rtt, sender.now));
  CHECK(sender.pacer.window() < 64);
}

TEST_CASE("with no congestion control, marks slow nobody") {
  Sender sender(100us, Congestion::kNone);
  sender.mark();
  CHECK_FALSE(sender.pacer.is_paced());
}

TEST_CASE("NSCC cuts only for marks with a long delay, and after loss keeps what was delivered") {
  Round round{.sent = 16, .delivered = 16, .marked = 16, .was_window_limited = true};
  round.least_rtt = 100us;
  round.rtt = 150us;
  CHECK(nscc_window_after(round) == 16);
  round.rtt = 250us;
  CHECK(nscc_window_after(round) == Approx(16 * (1 - 0.8 * 75 / 250)));
  round.marked = 0;
  CHECK(nscc_window_after(round) == Approx(16.25));
  round.delivered = 6;
  round.lost = 10;
  CHECK(nscc_window_after(round) == 6);
}

TEST_CASE("turns are shared equally, however seldom there is room") {
  const unsigned calls_per_room = GENERATE(1U, 2U, 3U, 6U);
  std::vector<size_t> line{0, 1, 2};
  std::array<unsigned, 3> shares{};
  uint64_t sent = 0;
  for (unsigned call = 0; call < 30 * calls_per_room; ++call) {
    bool has_room = call % calls_per_room == 0;
    take_turns(line, sent, [&](size_t each) {
      if (std::exchange(has_room, false)) sent += ++shares[each];
      return true;
    });
  }
  CHECK(shares == std::array{10U, 10U, 10U});
}

}  // namespace weir
