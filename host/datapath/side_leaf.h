// The part of a leaf that a worker core runs: some of its lanes, and a copy of each collective that
// reaches them. The main core hands it each collective in an errand. Progress comes back, and
// staging goes out, through three published numbers.
#pragma once

#include "common/base/published.h"
#include "host/datapath/lane_group.h"
#include "host/datapath/worker_tasks.h"

namespace weir {

// What a frame must name to be for a leaf.
struct LeafName {
  QueuePair queue_pair{};
  TenantId tenant{};
  Rank rank = 0;
};

// NOLINTNEXTLINE(*.Padding): it keeps each core's members on cache lines of their own
class SideLeaf final : public WorkerTask {
 public:
  SideLeaf(const Plan& plan, const LeafName& name, std::span<const LaneParent> parents,
           ReplayBuffer& replay_buffer, Cores& cores, CoreId core);

  CoreId core() const { return core_; }

  // For errands, or for the main core once the task has stopped.
  // Hands over these lanes' chunks of a collective, from `first` on.
  void lend(const CollectiveQueue& collectives, Position first);
  void follow(const CollectiveQueue& collectives) { collectives_.follow(collectives); }
  void prepare_to_leave();
  LaneGroup& lanes() { return lanes_; }
  // The worker core does this too, in each turn.
  void publish_progress();

  // For the main core, at any time.
  // Counts the chunks of the collectives that are done here, and passes on what has been staged.
  void exchange(CollectiveQueue& collectives);
  // These lanes have written all before it. It may lag.
  std::optional<Position> surely_written(const CollectiveQueue& collectives) const;

  // For the worker core.
  void receive(RxPacket& packet, Time now) override;
  Time transmit(Time now) override;

 private:
  struct Loan {
    Position first;
    uint64_t chunks = 0;
  };

  Plan plan_;
  LeafName name_;
  Cores& cores_;
  CoreId core_;
  Counters& counters_;

  // The main core's.
  alignas(kCacheLineBytes) FixedQueue<Loan> loans_{kMaxOpenCollectives};
  uint64_t loans_collected_ = 0;
  alignas(kCacheLineBytes) Published<uint64_t> staged_;

  // The worker core's.
  alignas(kCacheLineBytes) Published<uint64_t> loans_done_;
  Published<uint64_t> written_;  // a position in the staging stream
  alignas(kCacheLineBytes) FixedQueue<CollectiveNumber> open_{kMaxOpenCollectives};
  bool is_leaving_ = false;
  CollectiveQueue collectives_;
  LaneGroup lanes_;
};

}  // namespace weir
