// Compares what the ranks of a job announce for each collective.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/rank.h"
#include "common/wire/plan.h"

namespace weir {

struct Dispute {
  CollectiveNumber collective;
  std::vector<std::optional<Signature>> calls;  // by rank

  bool has_heard_all() const;
  std::string describe() const;
};

class Agreement {
 public:
  explicit Agreement(size_t ranks);

  // False if the number is further ahead than any rank may be.
  bool announce(Rank rank, uint32_t wire_collective, const Signature& signature);

  // The next collective in order, once all ranks have announced it alike.
  std::optional<Signature> take_agreed();
  CollectiveNumber agreed() const { return agreed_; }

  // Ranks that have not announced this collective. None if all have.
  std::vector<Rank> missing(CollectiveNumber collective) const;
  bool is_pending() const { return call(agreed_).callers > 0; }

  // The earliest one.
  const std::optional<Dispute>& dispute() const { return dispute_; }

 private:
  struct Call {
    Signature signature;
    size_t callers = 0;
    std::vector<bool> called;
  };

  static size_t position(CollectiveNumber collective) {
    return static_cast<size_t>(collective.index() % kMaxOpenCollectives);
  }
  const Call& call(CollectiveNumber collective) const { return calls_[position(collective)]; }
  void open_dispute(CollectiveNumber collective);

  size_t ranks_;
  std::vector<Call> calls_;
  CollectiveNumber agreed_;
  std::optional<Dispute> dispute_;
};

}  // namespace weir
