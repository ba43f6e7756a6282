// Compares what an aggregator's children announce for each collective.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/rank.h"
#include "common/wire/plan.h"

namespace weir {

// A collective that reaches a tree. Numbers are in their wire form.
struct Agreed {
  Signature signature;
  uint32_t collective = 0;
  uint32_t skipped = 0;  // by how much its number is above its place among those that reach it
};

struct Dispute {
  CollectiveNumber collective;
  std::vector<std::optional<Signature>> calls;  // by child

  bool has_heard_all() const;
  std::string describe(const Ranks& rank_of_child) const;
};

class Agreement {
 public:
  Agreement(size_t children, CollectiveNumber first);

  // False if the number is further ahead than any rank may be.
  bool announce(Rank child, const Agreed& call);

  // The next collective in order, once all have announced it alike.
  std::optional<Agreed> take_agreed();
  CollectiveNumber agreed() const { return agreed_; }

  // The children that have not announced the next collective.
  std::vector<Rank> missing() const;
  bool is_pending() const { return call(agreed_).callers > 0; }

  // The earliest one.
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
