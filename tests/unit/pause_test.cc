#include "common/wire/pause.h"

#include <catch2/catch.hpp>

#include "tests/unit/fake_ports.h"

namespace weir {
namespace {

using namespace std::chrono_literals;

// A quantum is then a microsecond.
constexpr uint64_t kLinkBitsPerSecond = 512'000'000;
constexpr Time kStart{10s};

struct PausedPort {
  void hear(const FrameBytes& frame, Duration after) {
    timer.receive(parse_ethernet(frame).value(), frame, kStart + after);
  }
  bool is_paused_at(Duration after) {
    timer.advance(kStart + after);
    return timer.is_paused();
  }
  // Renews a pause every 50 ms, which is before it ends.
  void hold(Duration from, Duration until) {
    for (; from < until; from += 50ms) hear(pause_frame(kMaxPauseQuanta), from);
  }
  Duration paused() const { return Duration(counters.paused_ns); }

  Counters counters;
  PauseTimer timer{kLinkBitsPerSecond, counters};
};

}  // namespace

TEST_CASE("a pause quantum is 512 bit times") {
  CHECK(pause_time(1, 1'000'000'000) == 512ns);
  CHECK(pause_time(kMaxPauseQuanta, 1'000'000) == 33'553'920us);
  CHECK(pause_time(1000, 0) == pause_time(1000, 10'000'000'000));
}

TEST_CASE("a pause frame is 802.1Qbb for priority 3") {
  FrameBytes expected{0x01, 0x80, 0xc2, 0, 0, 1, 2, 3, 4, 5, 6, 7, 0x88, 0x08, 1, 1, 0, 8};
  expected.resize(60);
  expected[24] = 0x12;
  expected[25] = 0x34;
  CHECK(pause_frame(0x1234, {{2, 3, 4, 5, 6, 7}}) == expected);
}

TEST_CASE_METHOD(PausedPort, "a pause lasts as long as the latest frame says") {
  CHECK(timer.advance(kStart) == kNever);
  hear(pause_frame(100), 0us);
  CHECK(timer.advance(kStart + 1us) == kStart + 100us);

  const auto [quanta, end] = GENERATE(table<uint16_t, Duration>({{500, 540us}, {10, 50us}}));
  hear(pause_frame(quanta), 40us);
  CHECK(is_paused_at(end - 1ns));
  CHECK_FALSE(is_paused_at(end));
  CHECK(paused() == end);
  CHECK(counters.pauses_received == 2);
}

TEST_CASE_METHOD(PausedPort, "zero quanta end a pause at once, and start none") {
  hear(pause_frame(0), 0us);
  CHECK_FALSE(timer.is_paused());
  hear(pause_frame(100), 10us);
  hear(pause_frame(0), 40us);
  CHECK_FALSE(timer.is_paused());
  CHECK(paused() == 30us);
  CHECK(counters.pauses_received == 1);
}

TEST_CASE_METHOD(PausedPort, "a pause that ran out unseen is neither overcounted nor a deadlock") {
  hear(pause_frame(100), 0s);
  hear(pause_frame(100), 5s);
  CHECK(timer.is_paused());
  CHECK_FALSE(is_paused_at(9s));
  CHECK(paused() == 200us);
  CHECK(counters.pause_watchdogs == 0);
}

TEST_CASE_METHOD(PausedPort, "other MAC control frames pause nothing") {
  FrameBytes frame = pause_frame(100);
  Drop reason = Drop::kNotForUs;
  SECTION("another address") { frame[5] = 2; }
  SECTION("an 802.3x pause") { frame[14] = 0; }
  SECTION("all other priorities") { frame[17] = 0xf7; }
  SECTION("cut short") {
    frame.resize(33);
    reason = Drop::kMalformed;
  }
  hear(frame, 0s);
  CHECK_FALSE(timer.is_paused());
  CHECK(counters.dropped(reason) == 1);
}

TEST_CASE_METHOD(PausedPort, "the watchdog ends a pause after a second, and ignores a second's") {
  hold(0s, 1s);
  CHECK(timer.advance(kStart + 999ms) == kStart + 1s);
  CHECK_FALSE(is_paused_at(1s));
  CHECK(counters.pause_watchdogs == 1);

  hold(1s, 2s);
  CHECK_FALSE(timer.is_paused());
  CHECK(counters.dropped(Drop::kPauseIgnored) == 20);
  CHECK(paused() == 1s);

  hold(2s, 3s);
  CHECK(timer.is_paused());
  CHECK_FALSE(is_paused_at(3s));
  CHECK(counters.pause_watchdogs == 2);
}

TEST_CASE_METHOD(PausedPort, "a break in a pause resets the watchdog") {
  hold(0ms, 900ms);
  hear(pause_frame(0), 900ms);
  hold(901ms, 1800ms);
  CHECK(is_paused_at(1800ms));
  CHECK(counters.pause_watchdogs == 0);
}

}  // namespace weir
