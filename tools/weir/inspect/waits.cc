#include "tools/weir/inspect/waits.h"

#include <algorithm>
#include <functional>

namespace weir::inspect {
namespace {

using Reason = Wait::Reason;
// How many collectives each sender has called.
using Calls = std::map<Party, int64_t>;

constexpr size_t kMostWaits = 8;
// Any capture that stops in mid-flow leaves chunks open, but not for this long.
constexpr Duration kLeastHang = std::chrono::seconds(1);
// A job that timed out has a hang or is just slow, which less time can tell apart.
constexpr Duration kLeastHangAtTimeout = std::chrono::milliseconds(100);

bool is_rank(const Party& party) { return party.rank.has_value(); }

// One link shows only its own ranks' Joins. An Offer shows that all have joined.
Wait wait_to_start(const JobTrace& job) {
  Wait wait{Reason::kJoin};
  for (Rank rank = 0; rank < job.ranks; ++rank)
    (job.places.contains(rank) ? wait.waiting : wait.awaited).insert(job.party_of(rank));
  if (job.epochs.empty() &&
      (wait.awaited.size() == 1 || (job.sees_every_join && !wait.awaited.empty())))
    return wait;
  return {Reason::kStart, wait.waiting, {{{}, job.controller.value_or(Ipv4{})}}};
}

Calls calls_in(const EpochTrace& epoch, int64_t agreed) {
  Calls calls;
  for (const auto& [number, lane] : epoch.lanes) {
    for (const auto& [key, stream] : lane.streams()) {
      if (!lane.goes_up(key, stream)) continue;
      // Only lane 0 hears of every collective, so silence on another proves nothing.
      if (number != 0 && stream.collectives_called() <= agreed) continue;
      int64_t& called = calls[sender_of(lane, key)];
      called = std::max({called, agreed, stream.collectives_called()});
    }
  }
  return calls;
}

std::optional<Wait> wait_for_call(const Calls& calls) {
  if (calls.empty()) return {};
  const auto fewest = std::ranges::min_element(calls, {}, &Calls::value_type::second);
  Wait wait{.reason = Reason::kCall, .collective = fewest->second};
  for (const auto& [party, called] : calls)
    (called == wait.collective ? wait.awaited : wait.waiting).insert(party);
  return wait.waiting.empty() ? std::nullopt : std::optional(wait);
}

// For a capture that is off the job's trees, or that began after the job stopped.
std::optional<Wait> reported_wait_for_call(const EpochTrace& epoch) {
  for (const auto& [vertex, report] : epoch.reports) {
    if (vertex.second != 0 || !report.is_pending) continue;
    return Wait{.reason = Reason::kCall,
                .awaited = {{{}, vertex.first}},
                .collective = static_cast<int64_t>(std::min(report.collectives_agreed, kMaxCount))};
  }
  return {};
}

// Aggregators tell the controller which of their ranks hold them up.
void look_behind_aggregators(Wait& wait, const JobTrace& job, const EpochTrace& epoch) {
  if (std::ranges::all_of(wait.awaited, is_rank)) return;
  Ranks uncalled;
  Ranks laggards;
  for (const auto& [vertex, report] : epoch.reports) {
    if (vertex.second == 0 && report.collectives_agreed <= static_cast<uint64_t>(*wait.collective))
      add_ranks(uncalled, report.uncalled);
    add_ranks(laggards, report.laggards);
  }
  if (!uncalled.empty()) wait = {Reason::kCall, wait.waiting, wait.awaited, wait.collective};
  const Ranks& ranks = wait.reason == Reason::kCall ? uncalled : laggards;
  if (ranks.empty() || wait.reason > Reason::kChunk) return;
  std::erase_if(wait.awaited, std::not_fn(is_rank));
  for (const Rank rank : ranks) {
    if (std::ranges::count(wait.awaited, rank, &Party::rank) == 0)
      wait.awaited.insert(job.party_of(rank));
  }
}

// A rank that is stuck holds up its aggregator, that one its parent, and the root all the others.
// The lowest of these is nearest to the cause.
auto distance_from_cause(const Wait& wait, const Calls& calls) {
  const bool blames_ranks = std::ranges::any_of(wait.awaited, is_rank);
  const bool blames_parent = wait.reason > Reason::kChunk && !blames_ranks;
  const bool parent_waits_too = blames_parent && calls.contains(*wait.awaited.begin());
  return std::tuple(wait.collective, blames_parent, parent_waits_too, !blames_ranks, wait.reason);
}

// Every rank needs every other's part, whether or not the capture shows it waiting.
void widen(Wait& wait, const JobTrace& job) {
  if (std::ranges::none_of(wait.awaited, is_rank)) return;
  std::erase_if(wait.awaited, std::not_fn(is_rank));
  std::map<Rank, Party> ranks;
  for (const Party& party : wait.waiting) {
    if (party.rank) ranks.emplace(*party.rank, party);
  }
  // Ranks on other links may not have called either.
  const bool is_certain = wait.reason != Reason::kCall || job.sees_every_join;
  for (Rank rank = 0; is_certain && rank < job.ranks; ++rank)
    ranks.emplace(rank, job.party_of(rank));
  for (const Party& party : wait.awaited) ranks.erase(*party.rank);
  if (!ranks.empty()) wait.waiting.clear();
  for (const auto& [rank, party] : ranks) wait.waiting.insert(party);
}

// Lanes that wait for the same senders make one wait, for the earliest of their chunks.
std::vector<Wait> nearest_to_cause(std::vector<Wait> all, const Calls& calls) {
  const auto distance = [&](const Wait& wait) { return distance_from_cause(wait, calls); };
  std::ranges::stable_sort(all, {}, [&](const Wait& wait) {
    return std::tuple(distance(wait), !wait.chunk, wait.chunk);
  });
  std::vector<Wait> nearest;
  for (const Wait& wait : all) {
    if (distance(wait) != distance(all.front())) break;
    const auto same = std::ranges::find(nearest, wait.awaited, &Wait::awaited);
    if (same != nearest.end()) {
      same->waiting.insert(wait.waiting.begin(), wait.waiting.end());
    } else if (nearest.size() < kMostWaits) {
      nearest.push_back(wait);
    }
  }
  return nearest;
}

std::vector<Wait> waits_in(const JobTrace& job, const EpochTrace& epoch) {
  const Calls calls = calls_in(epoch, job.progress.collectives.agreed());
  std::vector<Wait> waits;
  if (const auto wait = wait_for_call(calls)) waits.push_back(*wait);
  for (const auto& [number, lane] : epoch.lanes)
    std::ranges::move(waits_on_lane(epoch, number), std::back_inserter(waits));
  const auto reported = waits.empty() ? reported_wait_for_call(epoch) : std::nullopt;
  if (reported) waits.push_back(*reported);
  waits = nearest_to_cause(std::move(waits), calls);
  for (Wait& wait : waits) look_behind_aggregators(wait, job, epoch);
  waits = nearest_to_cause(std::move(waits), calls);
  for (Wait& wait : waits) widen(wait, job);
  if (reported && std::ranges::none_of(waits.front().awaited, is_rank)) waits.clear();
  return waits;
}

std::vector<Wait> open_waits(const JobTrace& job, Duration lasted) {
  std::vector<Wait> waits;
  if (!job.has_started && !job.name.empty() && job.progress.collectives.called() == 0) {
    waits = {wait_to_start(job)};
  } else if (!job.epochs.empty()) {
    waits = waits_in(job, job.epochs.rbegin()->second);
  }
  for (Wait& wait : waits) wait.lasted = lasted;
  return waits;
}

}  // namespace

std::vector<Wait> find_waits(const JobTrace& job, Duration now) {
  const Duration lasted = now - job.progress.moved_at;
  return lasted < kLeastHang ? std::vector<Wait>{} : open_waits(job, lasted);
}

std::vector<Wait> find_waits_at_timeout(const JobTrace& job, Duration now) {
  std::vector<Wait> waits = open_waits(job, now - job.progress.moved_at);
  // A rank that has not joined or called is the cause, however lately the others did.
  std::erase_if(waits, [](const Wait& wait) {
    const bool is_absent = wait.reason == Reason::kJoin || wait.reason == Reason::kCall;
    return !is_absent && wait.lasted < kLeastHangAtTimeout;
  });
  return waits;
}

}  // namespace weir::inspect
