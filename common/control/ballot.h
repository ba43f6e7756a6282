// The controller's side of shrinking a job: it keeps track of the ranks that are lost for good,
// and decides each round of votes once. The controller's thread owns it.
#pragma once

#include <map>

#include "common/wire/control.h"

namespace weir {

class Ballot {
 public:
  explicit Ballot(uint16_t ranks) : ranks_(ranks) {}

  // Both return whether `news` has changed.
  bool take(Rank voter, const control::Standby& standby);
  bool lose(Rank rank);

  bool is_lost(Rank rank) const { return has_rank(news_.lost, rank); }
  const control::Survivors& news() const { return news_; }

 private:
  // Every rank is a candidate in the first round, and only its survivors are in the next.
  bool is_candidate(Rank rank) const;
  bool decide();
  void begin_round_after(control::Verdict verdict);

  uint16_t ranks_;
  control::Survivors news_;
  std::map<Rank, control::Vote> votes_;  // of the open round
  Ranks unawaited_;
};

}  // namespace weir
