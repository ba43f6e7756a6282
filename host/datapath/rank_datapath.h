// All that an agent does on the network for one rank of a job that has started: it is one end of
// the rank's messages and, in each epoch, a leaf of every lane and perhaps the root of one.
// If its host has a stage, only the leader is a leaf, and sends for all.
#pragma once

#include <optional>

#include "common/aggregator/pool.h"
#include "host/datapath/assignment.h"
#include "host/datapath/leaf.h"
#include "host/datapath/messenger.h"
#include "host/datapath/network.h"
#include "host/datapath/root.h"

namespace weir {

class RankDatapath {
 public:
  RankDatapath(const Assignment& assignment, CollectiveQueue& collectives, TransferTable& transfers,
               Network& network, HostCores& cores);

  // That of the latest epoch to begin.
  const Plan& plan() const { return assignment_.plan; }

  // After `freeze`: whether the rank still has all that a plan which starts there would need.
  bool can_replay_from(Position start) const;
  // A root needs an account.
  void begin_epoch(const Assignment& assignment, std::unique_ptr<SlotAccount> account);
  bool is_frozen() const { return !leaf_; }
  // Ends the epoch, if one is running. Returns the first chunk that the rank lacks.
  Position freeze();
  // Freezes, and finishes the earlier collectives, which every rank is known to have.
  void settle_before(CollectiveNumber collective);

  Messenger& messenger() { return messenger_; }
  Root* root() { return root_ ? &*root_ : nullptr; }

  void receive(QpRole role, RxPacket& packet, Time now);
  Time transmit(Time now);
  // Brings the collectives' counts up to date with the other cores.
  void collect() {
    if (leaf_) leaf_->collect();
  }

  // Takes all ranks that have left so far.
  void retire(const Ranks& departed);

  // From here on it asks to be told when all that it has is stable.
  void await_stability();
  // From here on it touches none of the rank's memory, but still serves the other ranks.
  void stop();

  // How far the oldest open collective's results are written, as an offset in its staging.
  uint64_t delivered_bytes() const;

  // Whether the others can finish the collectives before this one, and their messages, without it.
  bool is_settled(CollectiveNumber collective) const;
  // Whether they could even after a change of plan.
  bool is_stable_before(CollectiveNumber collective);

  // Whether nothing waits for room on a port, or for slots, on behalf of other ranks.
  bool is_idle() { return messenger_.is_idle() && !(root_ && root_->aggregator().is_blocked()); }

  // A rank that is still in the job, and whose agent does not answer this one.
  std::optional<Rank> peer_cut_off(Duration limit);
  bool has_lost_result() { return leaf_ && leaf_->has_lost_result(); }

 private:
  Route route_to(const Address& peer, QueuePair queue_pair) const;
  std::vector<LaneParent> parents() const;
  std::vector<Route> message_routes() const;
  std::vector<Branch> leaves() const;

  Assignment assignment_;
  CollectiveQueue& collectives_;
  Network& network_;
  HostCores& cores_;
  Ranks roots_;
  Ranks departed_;
  Messenger messenger_;
  ReplayBuffer replay_buffer_;
  std::optional<Leaf> leaf_;
  std::optional<Root> root_;
  // As they were at the last freeze.
  Position first_unwritten_;
  Position first_unstable_;
  bool is_leaf_;
  bool awaits_stability_ = false;
};

}  // namespace weir
