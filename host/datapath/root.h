// A rank's agent as the root of one lane. It is the switch's aggregator, and as the root of lane 0
// it also tells the controller who is late, and judges whether the ranks disagree.
#pragma once

#include "common/aggregator/aggregator.h"

namespace weir {

class Root {
 public:
  Root(const Plan& plan, uint16_t lane, std::vector<Branch> children,
       std::unique_ptr<SlotAccount> account, Ports& ports);

  void receive(RxPacket& packet, Time now);
  // A child that does not answer.
  std::optional<Rank> rank_cut_off(Duration limit) const;
  Aggregator& aggregator() { return aggregator_; }
  const Lane& lane() const { return aggregator_.first_lane(); }

  // Only the root of lane 0 has anything to say in these.
  std::optional<control::Report> report() const;
  std::optional<Failure> dispute() const { return aggregator_.describe_dispute(); }

  // A dispute waits a while for the remaining ranks, so that its text can list them too.
  bool has_ripe_dispute(Time now);

 private:
  bool is_judge_;
  std::vector<Rank> child_of_rank_;  // past the children, for a rank that sends nothing
  Aggregator aggregator_;
  Time dispute_ripens_ = kNever;
};

}  // namespace weir
