// What a job does while one of its links is paused.
#include "tests/sim/tapped_star.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

constexpr Rank kPaused = 1;

void pause_host_for_ever(TappedStar& star) {
  star.every_turn = [&star, frame = pause_frame(10'000)] { star.give_to_host(kPaused, frame); };
}

void pause_switch_for_ever(TappedStar& star) {
  star.every_turn = [&star, frame = pause_frame(10'000)] { star.give_to_switch(kPaused, frame); };
}

}  // namespace

TEST_CASE("a pause that never ends is broken by the watchdog, and fails nobody") {
  TappedStar star(GENERATE(Aggregators::kSwitch, Aggregators::kSharded), FlowControl::kPfc);
  const bool is_at_host = GENERATE(false, true);
  is_at_host ? pause_host_for_ever(star) : pause_switch_for_ever(star);
  const Counters& counters = is_at_host ? star.host_counters(kPaused) : star.switch_counters();
  star.post(0);
  star.run_for(990ms);
  CHECK_FALSE(star.has_finished(kPaused));
  star.finish();
  CHECK(counters.pause_watchdogs == 1);
  CHECK(Duration(counters.paused_ns) == 1s);
}

TEST_CASE("results that wait for a paused port hold up neither aggregation nor other ranks") {
  TappedStar star(Aggregators::kSwitch, FlowControl::kPfc);
  pause_switch_for_ever(star);
  star.post(0);
  star.run_for(100ms);
  CHECK(star.switch_counters().chunks_aggregated == TappedStar::kChunks);
  CHECK((star.has_finished(0) && !star.has_finished(kPaused) && star.has_finished(2)));
  CHECK(star.buffered_frames() == 0);
  star.every_turn = {};
  star.finish();
  CHECK(star.switch_counters().retransmits + star.switch_counters().pause_watchdogs == 0);
}

TEST_CASE("a lost last chunk is forgiven even while the lossless class is paused") {
  TappedStar star;
  pause_host_for_ever(star);
  star.loses_upward = [&](Rank rank, const Header& header) {
    return rank == kPaused && header.kind == Kind::kContribution &&
           star.chunk_of(header) == TappedStar::kChunks - 1;
  };
  star.post(0.05);
  star.run_for(500ms);
  CHECK(star.has_finished(0));
  CHECK(star.switch_counters().forgiven == 1);
}

TEST_CASE("a pause stops contributions only if they are lossless") {
  const auto [setting, tolerance, is_stopped] =
      GENERATE(table<FlowControl, double, bool>({{FlowControl::kTolerant, 0, false},
                                                 {FlowControl::kTolerant, 0.01, false},
                                                 {FlowControl::kPfc, 0.01, true},
                                                 {FlowControl::kLossy, 0, false}}));
  TappedStar star(Aggregators::kSwitch, setting);
  pause_host_for_ever(star);
  star.post(tolerance);
  star.run_for(100ms);
  CHECK(star.switch_counters().chunks_aggregated == (is_stopped ? 0 : TappedStar::kChunks));
}

TEST_CASE(
    "a rank that overflows beyond its budget moves to the lossless class, unless it is paused") {
  const auto [tolerance, is_paused, last] =
      GENERATE(table<double, bool, TrafficClass>({{0.01, false, TrafficClass::kLossless},
                                                  {0.01, true, TrafficClass::kLossy},
                                                  {0.5, false, TrafficClass::kLossy}}));
  TappedStar star;
  if (is_paused) pause_host_for_ever(star);
  std::vector<TrafficClass> classes;
  star.loses_upward = [&](Rank rank, const Header& header) {
    if (rank != kPaused || header.kind != Kind::kContribution) return false;
    classes.push_back(header.traffic);
    return classes.size() >= 10 && classes.size() < 20;
  };
  star.post(tolerance);
  star.finish();
  CHECK(std::ranges::is_sorted(classes, std::greater()));
  CHECK(classes.front() == TrafficClass::kLossy);
  CHECK(classes.back() == last);
}

}  // namespace weir::sim
