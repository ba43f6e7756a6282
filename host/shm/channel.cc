// Each side announces work and then reads whether the other sleeps, and announces sleep and then
// reads whether there is work. Those accesses are sequentially consistent, so one of them notices.
#include "host/shm/channel.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>

#include "common/os/clock.h"

namespace weir {
namespace {

void raise_event(ChannelLayout& shared) {
  shared.events.fetch_add(1);
  if (shared.sleepers.load() != 0) ::syscall(SYS_futex, &shared.events, FUTEX_WAKE, INT_MAX);
}

size_t bytes_before_wrap(uint64_t position, size_t size) {
  return std::min<uint64_t>(size, kStagingBytes - position % kStagingBytes);
}

}  // namespace

void ClientEnd::submit(const Submission& submission) {
  shared_.submissions[submitted_ % kSubmissionSlots] = submission;
  shared_.submitted.store(++submitted_);
}

void ClientEnd::stage(uint64_t position, ConstBytes bytes) {
  const size_t first = bytes_before_wrap(position, bytes.size());
  copy_bytes(&shared_.staging[position % kStagingBytes], bytes.first(first));
  copy_bytes(shared_.staging.data(), bytes.subspan(first));
  shared_.staged.store(position + bytes.size());
}

void ClientEnd::unstage(uint64_t position, Bytes bytes) const {
  const size_t first = bytes_before_wrap(position, bytes.size());
  copy_bytes(bytes.data(), {&shared_.staging[position % kStagingBytes], first});
  copy_bytes(bytes.data() + first, {shared_.staging.data(), bytes.size() - first});
}

bool ClientEnd::must_wake_agent() {
  return shared_.agent_asleep.load() != 0 && shared_.agent_asleep.exchange(0) != 0;
}

std::optional<Failure> ClientEnd::failure() const {
  if (shared_.failed.load(std::memory_order_acquire) == 0) return {};
  return Failure{
      .cause = shared_.cause,
      .text = {shared_.text.data(), ::strnlen(shared_.text.data(), shared_.text.size())}};
}

void ClientEnd::sleep(uint32_t seen_events, Duration longest) const {
  const timespec timeout = to_timespec(longest);
  shared_.sleepers.fetch_add(1);
  ::syscall(SYS_futex, &shared_.events, FUTEX_WAIT, seen_events, &timeout);
  shared_.sleepers.fetch_sub(1);
}

void ClientEnd::wake_sleepers() const { raise_event(shared_); }

std::optional<Submission> AgentEnd::take() {
  if (shared_.submitted.load() <= taken_) return {};
  return shared_.submissions[taken_++ % kSubmissionSlots];
}

bool AgentEnd::report(bool started, uint64_t completed, uint64_t delivered) {
  if (started == started_ && completed == completed_ && delivered < delivered_ + kPieceBytes) {
    return false;
  }
  started_ = started;
  completed_ = completed;
  delivered_ = std::max(delivered_, delivered);
  shared_.delivered.store(delivered_, std::memory_order_release);
  shared_.completed.store(completed, std::memory_order_release);
  shared_.started.store(started ? 1 : 0, std::memory_order_release);
  raise_event(shared_);
  return true;
}

void AgentEnd::fail(const Failure& failure) {
  shared_.cause = failure.cause;
  shared_.text[failure.text.copy(shared_.text.data(), shared_.text.size() - 1)] = '\0';
  shared_.failed.store(1, std::memory_order_release);
  raise_event(shared_);
}

}  // namespace weir
