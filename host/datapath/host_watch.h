// What a member knows of the work that its rank does in the segment: how far it has come, and the
// alarms that it has raised. The agent takes no part in that work, and looks only when it is awake.
#pragma once

#include "common/wire/counters.h"
#include "host/datapath/host_group.h"
#include "host/stage/stage_driver.h"

namespace weir {

class HostWatch {
 public:
  HostWatch(std::shared_ptr<HostGroup> group, Rank rank)
      : group_(std::move(group)), rank_(rank), state_(group_->state_of(rank)) {}

  const std::shared_ptr<HostGroup>& group() const { return group_; }
  bool has_stage() const { return group_->setup().has_stage; }

  uint64_t finished() const { return group_->finished_by(rank_); }
  bool has_open_collective() const { return state_.posted.get() > finished(); }
  // Whether one of so many collectives still has a block to exchange within the host.
  bool has_open_block_of(uint64_t collectives) const {
    const uint64_t oldest = state_.oldest_block.get();
    return oldest > 0 && oldest <= collectives;
  }

  // Adds what the rank has done since the last call.
  void count(uint64_t& collective_bytes, uint64_t& message_bytes, Counters& counters) {
    collective_bytes += take(kCollectiveBytes);
    message_bytes += take(kMessageBytes);
    counters.chunks_aggregated += take(kSumChunks);
    const uint64_t bytes = take(kSumBytes);
    counters.bytes_aggregated += bytes;
    counters.bytes_added += bytes * (group_->setup().ranks.size() - 1);
  }

  void note_dispute(uint64_t collective, Time now) {
    disputed_ = collective;
    dispute_ripens_ = now + kHeartbeatInterval;
  }

  // A dispute waits a while for the remaining ranks, so that its text can list them too.
  std::optional<Failure> ripe_dispute(Time now) const {
    if (!disputed_) return {};
    const Dispute dispute = group_->dispute_over(*disputed_);
    if (now < dispute_ripens_ && !dispute.has_heard_all()) return {};
    return Failure{Cause::kMismatch, *disputed_, dispute.describe(group_->setup().ranks)};
  }

 private:
  uint64_t take(Total total) {
    const uint64_t value = std::max(counted_[total], state_.totals[total].get());
    return value - std::exchange(counted_[total], value);
  }

  std::shared_ptr<HostGroup> group_;
  Rank rank_;
  const RankState& state_;
  std::array<uint64_t, kTotals> counted_{};
  std::optional<uint64_t> disputed_;
  Time dispute_ripens_{};
};

}  // namespace weir
