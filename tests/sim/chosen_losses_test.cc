// Tolerance, when particular frames are lost.
#include "tests/sim/tapped_star.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;
using Chunks = TappedStar::Chunks;

// Under kServer the root is at rank 0, so only the others' chunks cross a link.
constexpr Rank kUnlucky = 2;

Aggregators any_place() { return GENERATE(Aggregators::kSwitch, Aggregators::kServer); }

// Loses the first copy of each of these chunks of the unlucky rank.
TappedStar::Tap lose_once(const TappedStar& star, Chunks chunks) {
  return [&star, chunks = std::move(chunks)](Rank rank, const Header& header) mutable {
    return rank == kUnlucky && header.kind == Kind::kContribution &&
           chunks.erase(star.chunk_of(header)) > 0;
  };
}

}  // namespace

TEST_CASE("losses within the budget are forgiven wherever they fall, and nothing is resent") {
  const Chunks lost = GENERATE(Chunks{99}, Chunks{95, 96, 97, 98, 99}, Chunks{0},
                               Chunks{40, 41, 42, 43, 44}, Chunks{0, 30, 60, 98});
  TappedStar star(any_place(), GENERATE(FlowControl::kTolerant, FlowControl::kPfc));
  star.loses_upward = lose_once(star, lost);
  star.post(0.05);
  star.finish();
  CHECK(star.forgiven(kUnlucky) == lost);
  CHECK(star.forgiven(0).size() + star.forgiven(1).size() == 0);
  CHECK(star.host_counters(kUnlucky).retransmits == 0);
}

TEST_CASE("of the last packets, those beyond the budget are resent") {
  TappedStar star(any_place());
  star.loses_upward = lose_once(star, {92, 93, 94, 95, 96, 97, 98, 99});
  const auto [tolerance, budget] =
      GENERATE(table<double, uint64_t>({{0, 0}, {0.0099, 0}, {0.01, 1}, {0.059, 5}}));
  star.post(tolerance);
  star.finish();
  CHECK(star.forgiven(kUnlucky).size() == budget);
  CHECK(star.host_counters(kUnlucky).retransmits == 8 - budget);
}

TEST_CASE("a lossy class that delivers no data costs the budget and no more") {
  TappedStar star(any_place());
  star.loses_upward = [](Rank rank, const Header& header) {
    return rank == kUnlucky && is_data(header.kind) && header.traffic == TrafficClass::kLossy;
  };
  star.post(0.05);
  star.finish();
  CHECK(star.forgiven(kUnlucky).size() == 5);
}

TEST_CASE("a chunk that all ranks lose is resent by one, though reports and requests are lost") {
  TappedStar star;
  std::set<std::pair<Rank, Kind>> seen;
  const auto loses_first = [&](Rank rank, const Header& header) {
    return header.kind != Kind::kAck && star.chunk_of(header) == 99 &&
           seen.emplace(rank, header.kind).second;
  };
  star.loses_upward = star.loses_downward = loses_first;
  star.post(0.05);
  star.finish();
  CHECK(star.switch_counters().forgiven == TappedStar::kRanks - 1);
  CHECK(std::ranges::count(seen, Kind::kLost, &std::pair<Rank, Kind>::second) == 3);
  CHECK(std::ranges::count(seen, Kind::kRequest, &std::pair<Rank, Kind>::second) == 1);
}

TEST_CASE("lost results and acknowledgements are no reason to forgive") {
  TappedStar star(any_place());
  const Time mended = star.now() + 20ms;
  star.loses_downward = [&](Rank rank, const Header& header) {
    return rank == kUnlucky && star.now() < mended &&
           (header.kind == Kind::kAck ||
            (header.kind == Kind::kResult && star.chunk_of(header) > 9));
  };
  star.post(0.5);
  star.finish();
  CHECK(star.now() > mended);
  for (Rank rank = 0; rank < TappedStar::kRanks; ++rank) CHECK(star.forgiven(rank).empty());
}

TEST_CASE("a rank whose data is held back in mid-collective is waited for") {
  TappedStar star(any_place(), FlowControl::kPfc);
  star.post(0.9);
  star.run_until([&] { return star.host_counters(0).lane_frames > 10; });
  star.every_turn = [&] { star.give_to_host(kUnlucky, pause_frame(kMaxPauseQuanta)); };
  star.run_for(300ms);
  CHECK_FALSE(star.has_finished(0));
  star.every_turn = {};
  star.finish();
  CHECK(star.forgiven(kUnlucky).empty());
}

}  // namespace weir::sim
