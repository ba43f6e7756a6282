// Each end publishes work and then reads the other's sleep flag, and sets its own flag before it
// looks for work. These accesses are sequentially consistent, so no wake-up is lost.
#include "host/shm/channel.h"

#include <cstring>
#include <utility>

namespace weir {

void ClientEnd::submit(const Submission& submission) {
  shared_.submissions[submitted_ % kSubmissionSlots] = submission;
  shared_.submitted.store(++submitted_);
}

void ClientEnd::post(TransferId id, const TransferSubmission& submission) {
  TransferEntry& entry = shared_.entry(id);
  entry.submission = submission;
  entry.allowed_bytes.store(kTransferRingBytes, std::memory_order_relaxed);
  entry.moved_bytes.store(0, std::memory_order_relaxed);
  shared_.posted_ids[transfers_posted_ % kMaxTransfers] = id;
  shared_.transfers_posted.store(++transfers_posted_);
}

std::optional<TransferId> ClientEnd::take_finished() {
  if (shared_.transfers_finished.load(std::memory_order_acquire) <= transfers_taken_) return {};
  return shared_.finished_ids[transfers_taken_++ % kMaxTransfers];
}

bool ClientEnd::must_wake_agent() {
  return shared_.agent_asleep.load() != 0 && shared_.agent_asleep.exchange(0) != 0;
}

std::optional<Failure> ClientEnd::failure() const {
  if (shared_.failed.load(std::memory_order_acquire) == 0) return {};
  return Failure{.cause = shared_.cause,
                 .text = {shared_.text.data(), ::strnlen(shared_.text.data(), shared_.text.size())},
                 .blamed = shared_.blamed.read()};
}

control::Survivors ClientEnd::survivors() const {
  const uint16_t ranks = shared_.host.job_ranks;
  return {{shared_.verdict_round.load(), shared_.verdict_finished.load(),
           shared_.verdict_have_joined.load() != 0,
           ranks_where(ranks, [&](Rank rank) { return !has_flag(rank, kIsLeftOut); })},
          ranks_where(ranks, [&](Rank rank) { return has_flag(rank, kIsLost); })};
}

HostSetup ClientEnd::host_setup() const {
  const auto ranks = std::span(shared_.host_ranks).first(shared_.host_rank_count);
  return {shared_.host, {ranks.begin(), ranks.end()}};
}

std::optional<Submission> AgentEnd::take() {
  if (shared_.submitted.load() <= taken_) return {};
  return shared_.submissions[taken_++ % kSubmissionSlots];
}

std::optional<std::pair<TransferId, TransferSubmission>> AgentEnd::take_transfer() {
  if (shared_.transfers_posted.load() <= transfers_taken_) return {};
  const TransferId id = shared_.posted_ids[transfers_taken_++ % kMaxTransfers];
  return std::pair(id, shared_.entry(id).submission);
}

void AgentEnd::report_gathered() {
  if (stage_ == JoinStage::kWaiting) shared_.stage.store(stage_ = JoinStage::kGathered);
}

void AgentEnd::report_departed(const Ranks& departed) {
  if (std::exchange(departed_, departed.size()) == departed.size()) return;
  for (const Rank rank : departed) shared_.rank_flags[rank] |= kHasLeft;
  has_update_ = true;
}

void AgentEnd::report_start(const Plan& plan, Epoch first_epoch, const HostSetup& host) {
  if (stage_ == JoinStage::kStarted) return;
  shared_.epoch = first_epoch;
  staging_bytes_ = staging_bytes_for(plan);
  shared_.staging_bytes = static_cast<uint32_t>(staging_bytes_);
  shared_.payload_bytes = plan.payload_bytes;
  shared_.host = host;
  shared_.host_rank_count = static_cast<uint16_t>(host.ranks.size());
  std::ranges::copy(host.ranks, shared_.host_ranks.begin());
  shared_.stage.store(stage_ = JoinStage::kStarted);
  has_update_ = true;
}

void AgentEnd::report_progress(uint64_t completed, uint64_t delivered) {
  if (completed == completed_ && delivered < delivered_ + kSliceBytes) return;
  completed_ = completed;
  delivered_ = std::max(delivered_, delivered);
  shared_.delivered.store(delivered_, std::memory_order_release);
  shared_.completed.store(completed, std::memory_order_release);
  has_update_ = true;
}

void AgentEnd::report_moved(TransferId id, uint64_t bytes) {
  std::atomic<uint64_t>& moved = shared_.entry(id).moved_bytes;
  if (bytes / kTransferSliceBytes <= moved.load(std::memory_order_relaxed) / kTransferSliceBytes)
    return;
  moved.store(bytes, std::memory_order_release);
  has_update_ = true;
}

void AgentEnd::report_finished(TransferId id) {
  shared_.finished_ids[transfers_finished_ % kMaxTransfers] = id;
  shared_.transfers_finished.store(++transfers_finished_, std::memory_order_release);
  has_update_ = true;
}

void AgentEnd::report_failure(const Failure& failure) {
  if (std::exchange(has_failed_, true)) return;
  shared_.cause = failure.cause;
  shared_.text[failure.text.copy(shared_.text.data(), shared_.text.size() - 1)] = '\0';
  shared_.blamed = RankBits::of(failure.blamed);
  shared_.failed.store(1, std::memory_order_release);
  has_update_ = true;
}

void AgentEnd::report_survivors(const control::Survivors& news, uint16_t ranks,
                                bool is_membership_over) {
  const control::Verdict& verdict = news.latest;
  const std::tuple state(verdict.round, news.lost.size(), is_membership_over);
  if (std::exchange(survivors_, state) == state) return;
  for (const Rank rank : news.lost) shared_.rank_flags[rank] |= kIsLost;
  for (Rank rank = 0; verdict.round > 0 && rank < ranks; ++rank) {
    if (!has_rank(verdict.survivors, rank)) shared_.rank_flags[rank] |= kIsLeftOut;
  }
  shared_.verdict_finished.store(verdict.finished);
  shared_.verdict_have_joined.store(verdict.have_joined ? 1 : 0);
  shared_.verdict_round.store(verdict.round);
  shared_.is_membership_over.store(is_membership_over ? 1 : 0);
  has_update_ = true;
}

bool AgentEnd::notify_client() {
  if (has_update_) shared_.bell.ring();
  return std::exchange(has_update_, false);
}

}  // namespace weir
