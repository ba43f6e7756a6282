// Checks that all of an aggregator's children announce the same signature for each collective.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/rank.h"
#include "common/wire/plan.h"

namespace weir {

// An announced collective, with its numbers in wire form. A small collective skips some trees.
struct Agreed {
  Signature signature;
  uint32_t collective = 0;
  uint32_t skipped = 0;  // earlier collectives that did not reach this tree
};

// A collective that the children announced with different signatures.
struct Dispute {
  CollectiveNumber collective;
  std::vector<std::optional<Signature>> calls;  // by child

  bool has_heard_all() const;
  std::string describe(const Ranks& rank_of_child) const;
};

class Agreement {
 public:
  Agreement(size_t children, CollectiveNumber first);

  // Returns false if the collective's number is further ahead than any rank may be.
  bool announce(Rank child, const Agreed& call);

  // The next collective in order, once all children have announced it with the same signature.
  std::optional<Agreed> take_agreed();
  CollectiveNumber agreed() const { return agreed_; }

  // The children that have not announced the next collective.
  std::vector<Rank> missing() const;
  bool is_pending() const { return call(agreed_).callers > 0; }

  // The dispute over the earliest collective, if there are several.
  const std::optional<Dispute>& dispute() const { return dispute_; }

 private:
  struct Call : Agreed {
    size_t callers = 0;
    std::vector<bool> called;
  };

  static size_t position(CollectiveNumber collective) {
    return static_cast<size_t>(collective.index() % kMaxOpenCollectives);
  }
  const Call& call(CollectiveNumber collective) const { return calls_[position(collective)]; }
  void open_dispute(CollectiveNumber collective);

  size_t children_;
  std::vector<Call> calls_;
  CollectiveNumber agreed_;
  std::optional<Dispute> dispute_;
};

}  // namespace weir
