// The memory that one communicator shares with its agent: a ring of submissions, a ring of staged
// bytes, and the counters that pace them. Each field has one writer. Collectives complete in
// order, so one counter reports them all and the agent never waits for its client.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

#include "common/base/bytes.h"
#include "common/base/time.h"
#include "common/wire/control.h"
#include "host/shm/messages.h"

namespace weir {

inline constexpr uint64_t kSubmissionSlots = 128;
inline constexpr uint64_t kStagingBytes = uint64_t{2} << 20;

// Staged bytes are copied in pieces of this size, and a sleeping client is woken once per piece.
inline constexpr uint64_t kPieceBytes = uint64_t{256} << 10;

// Offsets in this region are positions in the staging stream.
inline constexpr RegionId kStagingRegion{0};

struct Place {
  RegionId region{};
  uint64_t offset = 0;
};

struct alignas(64) Submission {
  uint64_t count = 0;
  int64_t timeout_ns = 0;
  Place input;
  Place output;
  CollectiveKind kind{};
  DataType type{};
  Op op{};
  uint8_t reproducible = 0;
};

struct ChannelLayout {
  // First, so that it lies on a huge page.
  std::array<uint8_t, kStagingBytes> staging;

  // The client writes these.
  std::array<Submission, kSubmissionSlots> submissions;
  alignas(64) std::atomic<uint64_t> submitted;
  std::atomic<uint64_t> staged;
  alignas(64) std::atomic<uint32_t> sleepers;

  // The agent writes these.
  alignas(64) std::atomic<uint64_t> completed;
  std::atomic<uint64_t> delivered;
  std::atomic<uint32_t> started;
  std::atomic<uint32_t> failed;
  std::atomic<uint32_t> events;  // a futex; the client raises it too, to wake its own threads
  alignas(64) std::atomic<uint32_t> agent_asleep;
  alignas(64) std::atomic<uint64_t> pulse;
  Cause cause;
  std::array<char, kMaxControlTextBytes + 1> text;
};

// For one thread at a time, but for `events`, `sleep` and `wake_sleepers`.
class ClientEnd {
 public:
  explicit ClientEnd(ChannelLayout& shared) : shared_(shared) {}

  bool can_submit() const { return submitted_ - completed() < kSubmissionSlots; }
  uint64_t submitted() const { return submitted_; }
  void submit(const Submission& submission);

  // Positions are in the staging stream.
  void stage(uint64_t position, ConstBytes bytes);
  void unstage(uint64_t position, Bytes bytes) const;

  // After `submit` or `stage`: whether the agent needs a message to wake it.
  bool must_wake_agent();

  bool has_started() const { return shared_.started.load(std::memory_order_acquire) != 0; }
  uint64_t completed() const { return shared_.completed.load(std::memory_order_acquire); }
  uint64_t delivered() const { return shared_.delivered.load(std::memory_order_acquire); }
  uint64_t pulse() const { return shared_.pulse.load(std::memory_order_relaxed); }
  std::optional<Failure> failure() const;

  // Read `events`, look for work, and sleep on what was read: no event is missed in between.
  uint32_t events() const { return shared_.events.load(); }
  void sleep(uint32_t seen_events, Duration longest) const;
  void wake_sleepers() const;

 private:
  ChannelLayout& shared_;
  uint64_t submitted_ = 0;
};

// For the packet thread. It believes nothing that it reads back.
class AgentEnd {
 public:
  explicit AgentEnd(ChannelLayout& shared) : shared_(shared) {}

  // A copy, so that it cannot change between being checked and being used.
  std::optional<Submission> take();
  uint64_t staged() const { return shared_.staged.load(); }
  Bytes staging() const { return shared_.staging; }

  // Returns whether any of it was news.
  bool report(bool started, uint64_t completed, uint64_t delivered);
  void fail(const Failure& failure);

  void beat() { shared_.pulse.store(++pulse_, std::memory_order_relaxed); }
  void set_asleep(bool asleep) { shared_.agent_asleep.store(asleep ? 1 : 0); }

 private:
  ChannelLayout& shared_;
  uint64_t taken_ = 0;
  uint64_t pulse_ = 0;
  bool started_ = false;
  uint64_t completed_ = 0;
  uint64_t delivered_ = 0;
};

}  // namespace weir
