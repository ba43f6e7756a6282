// One job's aggregation at one node: its lanes, and the agreement that feeds them demand.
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
  // One route per rank, and one account per lane.
  Aggregator(const Plan& plan, std::span<const Route> children,
             std::vector<std::unique_ptr<SlotAccount>> accounts, Ports& ports);

  void receive(Rank child, Message& message, Time now);
  Time transmit(Time now);
  bool is_blocked() const;
  void retire(Rank child);

  Holdup holdup(CollectiveNumber collective) const;
  Holdup holdup() const;
  const Agreement& agreement() const { return agreement_; }

  // The chunks that have credit now.
  int64_t chunks_granted() const;

 private:
  bool is_well_formed(const Message& message) const;
  std::vector<Rank> laggards() const;

  Plan plan_;
  Ports& ports_;
  Agreement agreement_;
  std::deque<RootLane> lanes_;
};

}  // namespace weir
