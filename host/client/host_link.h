// A communicator's link to the other ranks of its host: maps their segment, and those of their
// shared heaps that they lend, and drives this rank's stage and messages. For one thread at a time.
#pragma once

#include <deque>
#include <set>

#include "host/client/agent_link.h"
#include "host/stage/host_messenger.h"
#include "host/stage/host_stage.h"

namespace weir {

class HostLink final : public StageDriver {
 public:
  // The job must have started.
  HostLink(AgentLink& agent, Rank rank);

  // Null if this rank's collectives go through the agent.
  HostStage* stage() { return stage_ ? &*stage_ : nullptr; }
  HostMessenger& messenger() { return messenger_; }
  // False if all the job's calls stay within this host.
  bool needs_agent() const { return !setup_.has_stage || setup_.has_uplink; }

  // Returns whether there was work.
  bool advance(uint64_t collectives_finished, Time now);
  void drain();
  // Whether the other ranks depend on further calls of `advance`.
  bool has_duties() const { return (stage_ && stage_->has_duties()) || messenger_.has_duties(); }
  Time deadline() const {
    return std::min(stage_ ? stage_->deadline() : kNever, messenger_.deadline());
  }

  // After this, no other rank begins to use this one's buffers.
  void close();
  // After `close`. False if a rank may still be using them, perhaps because it is stopped.
  bool wait_for_borrowers() const;

  uint8_t* borrow(Rank lender, RegionOffset location, uint64_t bytes) override;
  bool has_left(Rank rank) const override { return agent_.channel().has_left(rank); }
  void raise(const Alarm& alarm) override { agent_.raise(alarm); }

 private:
  using HeapId = std::pair<Rank, RegionId>;

  void map_granted_heaps();

  AgentLink& agent_;
  Rank rank_;
  HostSetup setup_;
  std::unique_ptr<Mapping> mapping_;  // null for a lone rank
  HostSegment segment_;
  std::optional<HostStage> stage_;
  HostMessenger messenger_;
  std::set<HeapId> requested_;
  std::map<HeapId, Mapping> heaps_;
  std::deque<HeapId> heaps_by_age_;
};

}  // namespace weir
