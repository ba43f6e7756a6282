#include "common/transport/rate_control.h"

#include <catch2/catch.hpp>

#include "common/base/turns.h"

namespace weir {
namespace {

using namespace std::chrono_literals;

constexpr size_t kPayloadBytes = 8192;

struct Sender {
  // Sends as fast as it may, and returns how many chunks went.
  unsigned send_for(unsigned trips, size_t lead = 0, bool is_marked = false) {
    unsigned sent = 0;
    for (const Time end = now + trips * trip; now < end; now += trip / 100) {
      while (rate.is_paced() && rate.next_send_time(0, lead, trip, now) <= now) {
        rate.note_sent(kPayloadBytes, trip, now);
        if (is_marked) rate.note_marks(1, 0, trip, now);
        ++sent;
      }
    }
    return sent;
  }

  Duration trip;
  RateControl rate{kPayloadBytes};
  Time now{1s};
};

Sender marked_sender(Duration trip, size_t chunks_in_flight = 16) {
  Sender sender{trip};
  REQUIRE(!sender.rate.is_paced());
  REQUIRE(sender.rate.note_marks(1, chunks_in_flight, trip, sender.now));
  return sender;
}

}  // namespace

TEST_CASE("marks cut the rate once in a round trip") {
  Sender sender = marked_sender(100us);
  const double first = sender.rate.chunks_per_rtt();
  CHECK(first == Approx(11.5));
  CHECK(!sender.rate.note_marks(5, 16, 100us, sender.now + 99us));
  CHECK(sender.rate.chunks_per_rtt() == first);
  CHECK(sender.rate.note_marks(1, 16, 100us, sender.now + 100us));
  CHECK(sender.rate.chunks_per_rtt() < 0.75 * first);
}

TEST_CASE("the rate behaves alike on every time scale") {
  CHECK(marked_sender(10us).send_for(20) == Approx(marked_sender(10ms).send_for(20)).margin(1));
}

TEST_CASE("a sender that is always marked slows down but never stops") {
  Sender sender = marked_sender(100us);
  sender.send_for(100, 0, true);
  const unsigned sent = sender.send_for(160, 0, true);
  CHECK(sent >= 10);
  CHECK(sent <= 20);
}

TEST_CASE("a sender that needs no more than its rate is unpaced after a long calm") {
  Sender sender = marked_sender(100us);
  for (unsigned trip = 1; trip <= 256; ++trip) {
    sender.rate.note_sent(kPayloadBytes, 100us, sender.now + trip * 100us);
  }
  CHECK(sender.rate.chunks_per_rtt() == Approx(11.5));
  sender.rate.note_sent(kPayloadBytes, 100us, sender.now + 1s);
  CHECK(!sender.rate.is_paced());
}

TEST_CASE("calm raises the rate and then ends the pacing, but idleness does neither") {
  Sender sender = marked_sender(100us, 4);
  sender.now += 10s;
  CHECK(sender.send_for(4) == Approx(marked_sender(100us, 4).send_for(4)).margin(2));
  CHECK(sender.send_for(30) > 200);
  sender.send_for(50);
  CHECK(!sender.rate.is_paced());
}

TEST_CASE("a rank that is ahead gives way") {
  CHECK(marked_sender(100us).send_for(10, 24) == Approx(10 * 11.5 / 4).margin(3));
}

TEST_CASE("a paced sender waits for acknowledgements once a round trip's worth is out") {
  Sender sender = marked_sender(100us);
  CHECK(sender.rate.next_send_time(14, 0, 100us, sender.now) <= sender.now);
  CHECK(sender.rate.next_send_time(15, 0, 100us, sender.now) == kNever);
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
