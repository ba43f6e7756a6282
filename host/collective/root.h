// A rank's agent as the root of one lane. It is the switch's aggregator, with what the controller
// would otherwise see for itself: who is late, and whether the ranks disagree.
#pragma once

#include "common/aggregate/aggregator.h"
#include "common/wire/control.h"

namespace weir {

class Root {
 public:
  Root(const Plan& plan, uint16_t lane, std::span<const Route> children,
       std::unique_ptr<SlotAccount> account, Ports& ports);

  Aggregator& aggregator() { return aggregator_; }
  const RootLane& lane() const { return aggregator_.first_lane(); }

  // Only the root of lane 0 has anything to say in these.
  std::optional<control::Report> report() const;
  std::optional<Failure> dispute() const;

  // A dispute waits a while for the remaining ranks, so that its text can list them too.
  bool has_ripe_dispute(Time now);

 private:
  bool is_judge_;
  Aggregator aggregator_;
  Time dispute_ripens_ = kNever;
};

}  // namespace weir
