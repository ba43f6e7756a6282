#include "common/control/ballot.h"

namespace weir {

bool Ballot::take(Rank voter, const control::Standby& standby) {
  const bool is_behind = standby.latest.round > news_.latest.round;
  if (is_behind) begin_round_after(standby.latest);
  if (standby.vote.round != news_.latest.round + 1 || !is_candidate(voter)) return is_behind;
  add_ranks(unawaited_, standby.vote.unawaited);
  votes_[voter] = {.finished = standby.vote.finished, .has_joined = standby.vote.has_joined};
  return decide() || is_behind;
}

bool Ballot::lose(Rank rank) {
  if (is_lost(rank)) return false;
  add_ranks(news_.lost, {rank});
  votes_.erase(rank);
  decide();
  return true;
}

bool Ballot::is_candidate(Rank rank) const {
  return !is_lost(rank) && (news_.latest.round == 0 || has_rank(news_.latest.survivors, rank));
}

bool Ballot::decide() {
  if (votes_.empty()) return false;
  for (Rank rank = 0; rank < ranks_; ++rank) {
    if (!votes_.contains(rank) && is_candidate(rank) && !has_rank(unawaited_, rank)) return false;
  }
  control::Verdict verdict{news_.latest.round + 1, UINT64_MAX, true};
  for (const auto& [rank, vote] : votes_) {
    verdict.finished = std::min(verdict.finished, vote.finished);
    verdict.have_joined &= vote.has_joined;
    verdict.survivors.push_back(rank);
  }
  begin_round_after(std::move(verdict));
  return true;
}

void Ballot::begin_round_after(control::Verdict verdict) {
  news_.latest = std::move(verdict);
  votes_.clear();
  unawaited_.clear();
}

}  // namespace weir
