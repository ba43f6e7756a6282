// One job's aggregation at one node, be that a switch or an agent: the lanes that end there, and
// the agreement that feeds them demand. Ranks announce on the first of those lanes, and only the
// collectives that reach it. All reach lane 0, so its node alone can judge a dispute.
#pragma once

#include <deque>
#include <vector>

#include "common/aggregate/agreement.h"
#include "common/aggregate/root_lane.h"

namespace weir {

// Who holds a job up.
struct Holdup {
  std::vector<Rank> ranks;
  bool have_called = false;  // if so, it is their data that is missing
};

class Aggregator {
 public:
  // One route per rank, and one account for each lane from `first_lane` on.
  Aggregator(const Plan& plan, uint16_t first_lane, std::span<const Route> children,
             std::vector<std::unique_ptr<SlotAccount>> accounts, Ports& ports);

  void receive(Rank child, Message& message, Time now);
  Time transmit(Time now);
  bool is_blocked() const;
  void retire(Rank child);

  const RootLane& first_lane() const { return lanes_.front(); }
  Holdup holdup(CollectiveNumber collective) const;
  Holdup holdup() const;
  const Agreement& agreement() const { return agreement_; }

  // The chunks that have credit now.
  int64_t chunks_granted() const;

 private:
  bool is_well_formed(const Message& message) const;
  std::vector<Rank> laggards() const;

  Plan plan_;
  uint16_t first_lane_;
  Ports& ports_;
  Agreement agreement_;
  std::deque<RootLane> lanes_;
};

}  // namespace weir
