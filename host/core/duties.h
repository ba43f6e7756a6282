// All that an agent does on the network for one rank of a running job: it is a leaf of every lane,
// perhaps the root of one, and one end of the rank's messages.
#pragma once

#include <optional>

#include "common/pool/pool.h"
#include "host/collective/leaf.h"
#include "host/collective/root.h"
#include "host/core/network.h"
#include "host/message/messenger.h"

namespace weir {

struct Assignment {
  Plan plan;
  Roster roster;
  Route switch_route;  // for a plan that is in the switch
  Rank rank = 0;

  bool is_root() const { return roster[rank].is_root; }
};

class Duties {
 public:
  // A root needs an account.
  Duties(const Assignment& assignment, std::unique_ptr<SlotAccount> account,
         CollectiveQueue& collectives, TransferTable& transfers, Network& network);

  Leaf& leaf() { return leaf_; }
  const Leaf& leaf() const { return leaf_; }
  Messenger& messenger() { return messenger_; }
  Root* root() { return root_ ? &*root_ : nullptr; }

  void receive(Duty duty, Message& message, Time now);
  Time transmit(Time now);

  // Takes all ranks that have left so far.
  void retire(const Ranks& departed);

  // From here on it touches none of the rank's memory, but still serves the other ranks.
  void stop();

  // Whether the others can finish the collectives before this one, and their messages, without it.
  bool is_settled(CollectiveNumber collective) const;

  // Whether nothing waits for room on a port, or for slots, on behalf of other ranks.
  bool is_idle() { return messenger_.is_settled() && !(root_ && root_->aggregator().is_blocked()); }

  // A rank that is still in the job, and whose agent does not answer this one.
  std::optional<Rank> peer_cut_off() const;

 private:
  const Assignment& assignment_;
  Counters& counters_;
  Ranks roots_;
  std::vector<bool> has_left_;
  size_t departures_ = 0;
  Leaf leaf_;
  Messenger messenger_;
  std::optional<Root> root_;
};

}  // namespace weir
