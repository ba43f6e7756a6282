#include "host/client/communicator.h"

#include <pthread.h>
#include <sched.h>

#include <csignal>

#include "common/os/clock.h"
#include "common/os/thread.h"
#include "host/client/fork_guard.h"
#include "host/client/loss_report.h"

namespace weir {
namespace {

// A small collective ends within this, and sleeping would double its time.
constexpr Duration kYieldTime = std::chrono::microseconds(150);

}  // namespace

Communicator::Communicator(Settings settings, std::weak_ptr<Communicator> parent)
    : settings_(std::move(settings)),
      parent_(std::move(parent)),
      generation_(fork_generation()),
      link_(settings_),
      pipeline_(link_.channel(), rank(), size()),
      courier_(link_.channel(), [this] { return link_.allocate(kTransferRingBytes); }) {}

Communicator::~Communicator() {
  if (helper_.joinable()) helper_.join();
}

bool Communicator::is_inherited() const { return generation_ != fork_generation(); }

bool Communicator::wait_until_started(Time deadline) {
  if (!work_until([&] { return link_.channel().has_started() || error_; }, deadline)) return false;
  const std::lock_guard lock(mutex_);
  if (error_ && !link_.channel().has_started()) throw StatusError(*error_);
  return true;
}

std::pair<Epoch, uint64_t> Communicator::count_group(const std::vector<int32_t>& ranks) {
  const std::lock_guard lock(mutex_);
  if (error_) throw StatusError(*error_);
  if (!link_.channel().has_started()) {
    throw StatusError(WEIR_ERROR_INVALID, "a communicator must be ready before it can make groups");
  }
  return {link_.channel().epoch(), groups_made_[ranks]++};
}

Ticket Communicator::post(const Call& call, const Manner& manner) {
  const std::lock_guard lock(mutex_);
  if (error_) throw StatusError(*error_);
  const Duration timeout = manner.timeout.value_or(settings_.timeout);
  Operation operation = operation_for(call, timeout);
  if (manner.losses != nullptr) ask_for_losses(operation, *manner.losses);
  Ticket ticket{pipeline_.end() + 1};
  ticket.transfers = post_all(transfers_of(call, rank(), size()), ticket.collectives, timeout);
  pipeline_.add(std::move(operation));
  set_going(manner);
  return ticket;
}

Ticket Communicator::post(const Transfer& message, const Manner& manner) {
  const std::lock_guard lock(mutex_);
  if (error_) throw StatusError(*error_);
  Ticket ticket{0, post_all({&message, 1}, 0, manner.timeout.value_or(settings_.timeout))};
  set_going(manner);
  return ticket;
}

Operation Communicator::operation_for(const Call& call, Duration timeout) {
  Operation operation{{SharedSignature::of(call.signature), timeout.count()}};
  if (call.signature.is_exchange()) return operation;
  const BufferSizes sizes = buffer_sizes(call, rank(), size());
  const auto input = link_.share({call.input, sizes.input});
  const auto output = link_.share({call.output, sizes.output});
  operation.holds = {input ? input->hold : nullptr, output ? output->hold : nullptr};
  if (input && output) {
    operation.submission.input = input->place;
    operation.submission.output = output->place;
  } else {
    operation.submission.is_staged = 1;
    operation.input = call.input;
    operation.output = call.output;
  }
  return operation;
}

void Communicator::ask_for_losses(Operation& operation, weir_losses& losses) {
  const Signature signature = operation.submission.signature.read();
  SharedBytes bitmap;
  if (signature.tolerance > 0) {
    bitmap = latest_bitmap_ = link_.allocate(bitmap_bytes_for(signature, size()));
  }
  operation.submission.forgiven = bitmap.place;
  operation.on_success = [this, signature, bitmap, &losses] {
    const Cut cut(signature, size(), link_.channel().payload_bytes());
    report_losses(bitmap.data, signature, cut, rank(), losses);
  };
}

// Posts all of them or, if it throws, none.
Countdown Communicator::post_all(std::span<const Transfer> transfers, uint64_t gate,
                                 Duration timeout) {
  if (transfers.empty()) return nullptr;
  if (transfers.size() > courier_.room()) courier_.drain();
  if (transfers.size() > courier_.room()) {
    throw StatusError(WEIR_ERROR_INVALID,
                      "at most {} messages, and blocks of gather, scatter and all-to-all, can be "
                      "in flight; wait for some first",
                      kMaxTransfers);
  }
  std::vector<Courier::Parcel> parcels;
  for (Transfer transfer : transfers) {
    transfer.gate = gate;
    transfer.timeout = timeout;
    parcels.push_back(
        courier_.pack(transfer, link_.share({transfer.data, transfer.signature.bytes()})));
  }
  auto countdown = std::make_shared<size_t>(parcels.size());
  for (Courier::Parcel& parcel : parcels) courier_.post(std::move(parcel), countdown);
  return countdown;
}

void Communicator::set_going(const Manner& manner) {
  pipeline_.advance();
  link_.wake_agent_if_asleep();
  if (!manner.caller_will_wait) call_helper_if_needed();
  // A thread that sleeps on an earlier call must come and stage this one.
  if (waiters_ > 0 && has_data_left()) link_.channel().wake_sleepers();
}

bool Communicator::has_finished(const Ticket& ticket) const {
  return pipeline_.finished() >= ticket.collectives &&
         (!ticket.transfers || *ticket.transfers == 0);
}

bool Communicator::wait(const Ticket& ticket, Time deadline) {
  return work_until([&] { return has_finished(ticket) || error_; }, deadline);
}

void Communicator::throw_if_failed(const Ticket& ticket) {
  const std::lock_guard lock(mutex_);
  if (error_ && !has_finished(ticket)) throw StatusError(*error_);
}

template <class Done>
bool Communicator::work_until(Done done, Time deadline, bool is_helper) {
  ClientEnd& channel = link_.channel();
  const unsigned weight = is_helper ? 0 : 1;
  std::unique_lock lock(mutex_);
  waiters_ += weight;
  Time now = monotonic_now();
  for (Time last_work = now;; now = monotonic_now()) {
    const uint32_t seen_events = channel.events();
    if (work(now)) last_work = now;
    if (done() || now >= deadline) break;
    lock.unlock();
    if (now - last_work >= kYieldTime) {
      channel.sleep(seen_events, std::min(deadline - now, kHealthCheckInterval));
    } else if (now != last_work) {
      ::sched_yield();
    }
    lock.lock();
  }
  waiters_ -= weight;
  if (!is_helper) call_helper_if_needed();
  return done();
}

bool Communicator::work(Time now) {
  if (error_) return false;
  auto trouble = link_.trouble(now);
  // It is the cause, if another rank has given the group up over it.
  if (auto earlier = parent_trouble()) trouble = std::move(earlier);
  if (trouble) {
    fail(std::move(*trouble), RequestType::kAbort);
    return true;
  }
  const bool moved_messages = courier_.advance();
  if (!pipeline_.advance() && !moved_messages) return false;
  link_.wake_agent_if_asleep();
  return true;
}

std::optional<StatusError> Communicator::parent_trouble() {
  if (link_.channel().has_started()) return {};
  const auto parent = parent_.lock();
  return parent ? parent->link_.job_failure() : std::nullopt;
}

// What the agent completed before it let go still counts.
void Communicator::fail(StatusError error, RequestType farewell) {
  link_.hang_up(farewell);
  pipeline_.drain();
  pipeline_.abandon();
  courier_.drain();
  courier_.abandon();
  error_ = std::move(error);
  link_.channel().wake_sleepers();
  helper_needed_.notify_all();
}

void Communicator::close(bool abort) {
  const std::lock_guard lock(mutex_);
  if (error_) return;
  pipeline_.drain();
  courier_.drain();
  const bool is_clean =
      !abort && pipeline_.is_empty() && courier_.is_empty() && link_.channel().has_started();
  fail(StatusError(WEIR_ERROR_ABORTED, "this rank ({}) {} the communicator", settings_.rank,
                   abort ? "aborted" : "closed"),
       is_clean ? RequestType::kFinish : RequestType::kAbort);
}

void Communicator::call_helper_if_needed() {
  if (!needs_helper()) return;
  try {
    if (!helper_.joinable()) helper_ = start_deaf_thread([this] { help(); });
    helper_needed_.notify_all();
  } catch (const std::system_error& error) {
    fail(StatusError(WEIR_ERROR_SYSTEM, "cannot start a thread: {}", error.what()),
         RequestType::kAbort);
  }
}

void Communicator::help() {
  for (;;) {
    {
      std::unique_lock lock(mutex_);
      helper_needed_.wait(lock, [&] { return error_ || needs_helper(); });
      if (error_) return;
    }
    work_until([&] { return !needs_helper(); }, kNever, true);
  }
}

}  // namespace weir
