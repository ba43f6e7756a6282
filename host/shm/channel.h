// The shared memory between one communicator and its agent: a submission ring for collectives, a
// staging ring for buffers in ordinary memory, a table of transfers, and their counters.
//
// It is lock-free, and the agent never waits for its client. Collectives complete in order, so one
// counter reports them all. Transfers do not, so their ids come back in a completion ring that is
// large enough for all of them.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

#include "common/base/bytes.h"
#include "common/base/time.h"
#include "common/wire/control.h"
#include "host/call/transfer.h"
#include "host/shm/bell.h"
#include "host/shm/messages.h"
#include "host/stage/segment.h"

namespace weir {

inline constexpr uint64_t kSubmissionSlots = 128;

// Staged bytes are copied in slices of this size, and a sleeping client is woken once per slice.
inline constexpr uint64_t kSliceBytes = uint64_t{128} << 10;

struct alignas(64) Submission {
  SharedSignature signature;
  int64_t timeout_ns = 0;
  RegionOffset input;
  RegionOffset output;
  uint8_t is_staged = 0;  // if so, `input.offset` is its position in the staging stream
  RegionOffset forgiven;  // the bitmap of forgiven chunks, if the caller wants one
};

struct TransferSubmission {
  SharedSignature signature;
  int64_t timeout_ns = 0;
  RegionOffset data;
  uint64_t after_collectives = 0;
  uint32_t tag = 0;
  Rank peer = 0;
  uint8_t is_send = 0;
  uint8_t is_streamed = 0;
};

struct alignas(64) TransferEntry {
  TransferSubmission submission;
  std::atomic<uint64_t> allowed_bytes;  // the client writes it
  std::atomic<uint64_t> moved_bytes;    // the client zeroes it, and then the agent writes it
};

// How far a rank has come in joining its job.
enum class JoinStage : uint32_t { kWaiting, kGathered, kStarted };

// What has become of a rank of the job, as bits. None is ever cleared.
enum RankFlag : uint8_t {
  kHasLeft = 1,
  kIsLost = 2,     // it can take no part in shrinking the job
  kIsLeftOut = 4,  // a verdict has not listed it among the survivors
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): fields go by who writes them
struct ChannelLayout {
  // First in the mapping, so that it can lie on one huge page.
  std::array<uint8_t, kMaxStagingBytes> staging;

  // The client writes these.
  std::array<Submission, kSubmissionSlots> submissions;
  alignas(64) std::atomic<uint64_t> submitted;
  std::atomic<uint64_t> staged;
  std::atomic<uint64_t> transfers_posted;

  Bell bell;

  // The agent writes these.
  alignas(64) std::atomic<uint64_t> completed;
  std::atomic<uint64_t> delivered;
  std::atomic<uint64_t> transfers_finished;
  std::atomic<JoinStage> stage;
  std::atomic<uint32_t> failed;
  Epoch epoch;  // this and the next three are set before `stage` is kStarted
  uint32_t payload_bytes;
  uint32_t staging_bytes;
  HostTerms host;
  alignas(64) std::atomic<uint32_t> agent_asleep;
  alignas(64) std::atomic<uint64_t> heartbeat;
  Cause cause;
  std::array<char, kMaxControlTextBytes + 1> text;
  RankBits blamed;
  // The latest verdict. A survivor gets no other until it has voted again.
  std::atomic<uint32_t> verdict_round;
  std::atomic<uint64_t> verdict_finished;
  std::atomic<uint8_t> verdict_have_joined;
  std::atomic<uint8_t> is_membership_over;

  // These pages are not committed until they are used.
  std::array<TransferId, kMaxTransfers> posted_ids;
  std::array<TransferId, kMaxTransfers> finished_ids;
  std::array<TransferEntry, kMaxTransfers> transfers;
  std::array<std::atomic<uint8_t>, kMaxRanks> rank_flags;  // the agent writes them
  std::array<Rank, kMaxRanks> host_ranks;                  // likewise
  uint16_t host_rank_count;
  std::atomic<Duration> liveness;  // the fabric's, once the agent has answered

  TransferEntry& entry(TransferId id) {
    return transfers[static_cast<uint32_t>(id) % kMaxTransfers];
  }
};

// For one thread at a time, except `failure`.
class ClientEnd {
 public:
  explicit ClientEnd(ChannelLayout& shared) : shared_(shared), bell_(&shared.bell) {}

  bool can_submit() const { return submitted_ - completed() < kSubmissionSlots; }
  uint64_t submitted() const { return submitted_; }
  void submit(const Submission& submission);

  // A position counts bytes from the start of the staging stream, and never wraps.
  uint8_t* staging_at(uint64_t position) const {
    return &shared_.staging[position & (staging_bytes() - 1)];
  }
  void set_staged(uint64_t position) { shared_.staged.store(position); }

  void post(TransferId id, const TransferSubmission& submission);
  void allow(TransferId id, uint64_t bytes) { shared_.entry(id).allowed_bytes.store(bytes); }
  uint64_t moved_bytes(TransferId id) const { return shared_.entry(id).moved_bytes.load(); }
  std::optional<TransferId> take_finished();

  // Call it after submitting work. True if the agent is asleep and needs a kWake request.
  bool must_wake_agent();

  bool has_left(Rank rank) const { return has_flag(rank, kHasLeft); }
  // Whether all ranks have joined.
  bool has_gathered() const { return shared_.stage.load() != JoinStage::kWaiting; }
  bool has_started() const { return shared_.stage.load() == JoinStage::kStarted; }
  // These five are valid once the job has started.
  Epoch epoch() const { return shared_.epoch; }
  uint32_t payload_bytes() const { return shared_.payload_bytes; }
  uint64_t staging_bytes() const { return shared_.staging_bytes; }
  HostSetup host_setup() const;
  ChunkLayout chunk_layout(const Signature& signature, uint16_t ranks) const {
    return {signature.as_sent(), ranks, payload_bytes()};
  }

  uint64_t completed() const { return shared_.completed.load(std::memory_order_acquire); }
  uint64_t delivered() const { return shared_.delivered.load(std::memory_order_acquire); }
  uint64_t heartbeat() const { return shared_.heartbeat.load(std::memory_order_relaxed); }
  Duration liveness() const { return shared_.liveness.load(std::memory_order_relaxed); }
  std::optional<Failure> failure() const;
  control::Survivors survivors() const;
  // If so, no verdict will come.
  bool is_membership_over() const { return shared_.is_membership_over.load() != 0; }

  // The agent rings it when it has news. A rank that shares its host moves to the segment's bell.
  Bell& bell() const { return *bell_; }
  void use_bell(Bell& bell) { std::exchange(bell_, &bell)->ring(); }

 private:
  bool has_flag(Rank rank, RankFlag flag) const {
    return (shared_.rank_flags[rank].load() & flag) != 0;
  }

  ChannelLayout& shared_;
  Bell* bell_;
  uint64_t submitted_ = 0;
  uint64_t transfers_posted_ = 0;
  uint64_t transfers_taken_ = 0;
};

// For the agent's main core. The client can overwrite any field, so this end keeps its own copy of
// its counters.
class AgentEnd {
 public:
  explicit AgentEnd(ChannelLayout& shared) : shared_(shared) {}

  // These return copies, so that the client cannot change one between its check and its use.
  std::optional<Submission> take();
  std::optional<std::pair<TransferId, TransferSubmission>> take_transfer();

  uint64_t staged() const { return shared_.staged.load(); }
  Bytes staging() const { return std::span(shared_.staging).first(staging_bytes_); }
  uint64_t allowed_bytes(TransferId id) const { return shared_.entry(id).allowed_bytes.load(); }

  void report_gathered();
  void report_departed(const Ranks& departed);
  // These six only publish. `notify_client` then wakes the client, once for all of them.
  void report_start(const Plan& plan, Epoch first_epoch = {}, const HostSetup& host = {});
  void report_progress(uint64_t completed, uint64_t delivered);
  void report_moved(TransferId id, uint64_t bytes);
  void report_finished(TransferId id);
  void report_failure(const Failure& failure);
  void report_survivors(const control::Survivors& news, uint16_t ranks, bool is_membership_over);

  // Returns whether anything was published since the last call.
  bool notify_client();

  void send_heartbeat() { shared_.heartbeat.store(++heartbeat_, std::memory_order_relaxed); }
  void report_liveness(Duration liveness) { shared_.liveness.store(liveness); }
  void set_asleep(bool asleep) { shared_.agent_asleep.store(asleep ? 1 : 0); }

 private:
  ChannelLayout& shared_;
  uint64_t taken_ = 0;
  uint64_t transfers_taken_ = 0;
  uint64_t transfers_finished_ = 0;
  uint64_t staging_bytes_ = kMaxStagingBytes;
  uint64_t heartbeat_ = 0;
  uint64_t completed_ = 0;
  uint64_t delivered_ = 0;
  size_t departed_ = 0;
  std::tuple<uint32_t, size_t, bool> survivors_;  // what changes whenever there is news of them
  JoinStage stage_ = JoinStage::kWaiting;
  bool has_failed_ = false;
  bool has_update_ = false;
};

}  // namespace weir
