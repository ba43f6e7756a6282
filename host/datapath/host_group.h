// The ranks of one job on one host, as their agent sees them: through their segment. The main core
// owns it, and all those ranks' members share it.
//
// If they have a stage with an uplink, their lowest rank is the *leader*. Its member sends the
// host's sums into the network, as one tensor, and its results go back to all of them. The highest
// rank's member tells the controller whom the stage waits for.
#pragma once

#include <map>
#include <memory>

#include "common/aggregator/agreement.h"
#include "host/datapath/assignment.h"
#include "host/stage/segment.h"

namespace weir {

class Member;

// Zeroed and aligned to a cache line. The driver provides it.
class SegmentMemory {
 public:
  virtual ~SegmentMemory() = default;
  virtual uint8_t* data() const = 0;
};

// `may_lend` is left false, since the plan does not say who runs the ranks.
HostSetup host_setup_of(const Assignment& assignment);

class HostGroup {
 public:
  HostGroup(HostSetup setup, std::unique_ptr<SegmentMemory> memory)
      : setup_(std::move(setup)), memory_(std::move(memory)), segment_(setup_, memory_->data()) {}

  const HostSetup& setup() const { return setup_; }
  SegmentMemory& memory() const { return *memory_; }
  RankState& state_of(Rank rank) const { return segment_.rank(setup_.place_of(rank)); }
  // The rank's own count, but no more than the network has finished or a Leave can carry.
  uint64_t finished_by(Rank rank) const;

  // Whether the rank has posted a collective that the network has yet to finish.
  bool awaits_network(Rank rank) const {
    return setup_.has_uplink && state_of(rank).posted.get() > completed_;
  }

  // For the leader. The next collective, once all ranks have posted it alike.
  std::optional<Collective> take_agreed();
  // The sum ring is filled up to this position.
  uint64_t summed() const { return segment_.least(&RankState::worked); }
  // The network has finished so many collectives. `oldest` is the next, if it has been taken, and
  // has `delivered_bytes` of its results. Returns whether the ranks should be woken.
  bool publish(uint64_t completed, const OpenCollective* oldest, uint64_t delivered_bytes);

  control::Report report() const;
  // What the ranks have called as a collective that none of them can finish.
  Dispute dispute_over(uint64_t collective) const;

  Member* leader = nullptr;  // null before it has the group, and after it has gone

 private:
  Ranks laggards() const;

  HostSetup setup_;
  std::unique_ptr<SegmentMemory> memory_;
  HostSegment segment_;
  uint64_t taken_ = 0;
  uint64_t completed_ = 0;
  uint64_t stream_end_ = 0;
  uint64_t delivered_ = 0;
  uint64_t delivered_at_wake_ = 0;
};

}  // namespace weir
