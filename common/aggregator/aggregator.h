// One vertex of one of a job's trees, be that in a switch or in an agent: the tree's lanes there,
// and the agreement that feeds them demand. Children announce on the first of those lanes, and only
// the collectives that reach it. All reach lane 0, so its tree alone can judge a dispute.
#pragma once

#include <deque>
#include <vector>

#include "common/aggregator/agreement.h"
#include "common/aggregator/lane_report.h"
#include "common/wire/control.h"

namespace weir {

class Aggregator {
 public:
  // One account for each of the vertex's lanes.
  Aggregator(const Plan& plan, Vertex vertex, std::vector<std::unique_ptr<SlotAccount>> accounts,
             Ports& ports);

  // `child` is a position among the vertex's children.
  void receive(Rank child, RxPacket& packet, Time now);
  void receive_from_parent(RxPacket& packet, Time now);
  Time transmit(Time now);
  bool is_blocked() const;
  bool is_hoarding_for(Duration limit) const {
    return std::ranges::any_of(lanes_,
                               [&](const Lane& lane) { return lane.is_hoarding_for(limit); });
  }

  // Takes all ranks that have left so far.
  void retire(const Ranks& departed);

  const std::deque<Lane>& lanes() const { return lanes_; }
  const Lane& first_lane() const { return lanes_.front(); }
  control::Report report() const;
  const std::optional<Dispute>& dispute() const { return agreement_.dispute(); }
  std::optional<Failure> describe_dispute() const;

  // To a child or the parent that has not answered for so long, or null.
  const Route* route_cut_off(Duration limit) const;

 private:
  // In the captures of release 0.1, a host's sum comes from an aggregator in its agent.
  bool is_leaf(const Branch& child) const {
    return child.is_rank() ||
           (child.kind == Branch::kHost && plan_.features.has(Features::kHostStages));
  }
  Lane* lane_of(const Header& header);
  bool is_well_formed(const Branch& child, const RxPacket& packet) const;
  bool has_right_payload(const Branch& child, const RxPacket& packet) const;
  bool take_announcement(Rank child, const Header& header);
  void take_agreed();
  Ranks ranks_among(const std::vector<Rank>& children) const;

  Plan plan_;
  Vertex vertex_;
  Ports& ports_;
  Agreement agreement_;
  std::deque<Lane> lanes_;
  bool has_been_reproducible_ = false;
};

}  // namespace weir
