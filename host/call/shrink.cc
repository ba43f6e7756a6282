#include "host/call/shrink.h"

#include <fmt/core.h>

#include "common/base/name.h"
#include "common/base/random.h"

namespace weir {
namespace {

// One attempt can fail over a death that only the next verdict shows.
constexpr unsigned kMaxAttempts = 3;

}  // namespace

std::string name_of_subgroup(const std::string& parent, Epoch first_epoch, uint64_t salt,
                             std::span<const Rank> ranks) {
  uint64_t hash = derive_seed(uint64_t{first_epoch.controller} << 32 | first_epoch.counter, salt);
  for (const Rank rank : ranks) hash = derive_seed(hash, rank);
  for (const char letter : parent) hash = derive_seed(hash, static_cast<uint8_t>(letter));
  const std::string suffix = fmt::format("/{:016x}", hash);
  return parent.substr(0, kMaxNameBytes - suffix.size()) + suffix;
}

Shrink::Shrink(Rank rank, uint16_t ranks, const Failure& cause, control::Vote first,
               Duration timeout, ShrinkDriver& driver, Time now)
    : rank_(rank), ranks_(ranks), timeout_(timeout), driver_(driver), vote_(std::move(first)) {
  // Those ranks have had their time.
  if (cause.cause == Cause::kTimeout) add_ranks(vote_.unawaited, cause.blamed);
  vote(false, now);
}

void Shrink::vote(bool has_joined, Time now) {
  state_ = State::kVoting;
  vote_.round = verdict_.round + 1;
  vote_.has_joined = has_joined;
  deadline_ = saturating_add(now, timeout_);
  driver_.vote(vote_);
}

bool Shrink::advance(const control::Survivors& news, Time now) {
  const bool has_verdict = news.latest.round > verdict_.round;
  if (has_rank(news.lost, rank_) || (has_verdict && !has_rank(news.latest.survivors, rank_))) {
    failure_ = {
        Cause::kTimeout,
        0,
        fmt::format("the other ranks have gone on without rank {}, which was late or cut off",
                    rank_),
        {rank_}};
  } else if (has_verdict) {
    take(news.latest);
  } else if (state_ == State::kJoining) {
    return follow_joining(news.lost, now);
  } else if (now >= deadline_) {
    vote_.unawaited = all_ranks(ranks_);
    deadline_ = kNever;
    driver_.vote(vote_);
  } else {
    return false;
  }
  return true;
}

bool Shrink::follow_joining(const Ranks& lost, Time now) {
  const ShrinkDriver::Joining joining = driver_.joining();
  const auto is_lost = [&](Rank rank) { return has_rank(lost, rank); };
  const bool has_lost_one = std::ranges::any_of(verdict_.survivors, is_lost);
  if (joining == ShrinkDriver::Joining::kPending && !has_lost_one) return false;
  vote(joining == ShrinkDriver::Joining::kStarted && !has_lost_one, now);
  return true;
}

void Shrink::take(const control::Verdict& verdict) {
  deadline_ = kNever;
  if (verdict.have_joined && vote_.has_joined) {
    state_ = State::kDone;
    return;
  }
  attempts_ = verdict.survivors == verdict_.survivors ? attempts_ + 1 : 1;
  if (attempts_ > kMaxAttempts) {
    failure_ = {Cause::kTimeout, 0,
                fmt::format("{} survived, but could not start a new job in time",
                            describe_ranks(verdict.survivors))};
    return;
  }
  verdict_ = verdict;
  vote_.unawaited.clear();
  state_ = State::kJoining;
  // Groups count their salts up from zero.
  driver_.join(verdict_.survivors, ~uint64_t{verdict_.round});
}

}  // namespace weir
