#include "host/client/communicator.h"

#include <pthread.h>
#include <sched.h>

#include <csignal>

#include "common/os/clock.h"
#include "host/client/fork_guard.h"

namespace weir {
namespace {

// A small collective ends within this, and sleeping would double its time.
constexpr Duration kYieldTime = std::chrono::microseconds(150);

// The application's signals belong to its own threads.
template <class Body>
std::thread start_deaf_thread(Body body) {
  struct BlockAll {
    BlockAll() {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_SETMASK, &all, &before);
    }
    ~BlockAll() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
    sigset_t before{};
  } const blocked;
  return std::thread(body);
}

}  // namespace

Communicator::Communicator(Settings settings)
    : settings_(std::move(settings)),
      generation_(fork_generation()),
      link_(settings_),
      pipeline_(link_.channel()) {}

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

uint64_t Communicator::post(const Call& call, bool caller_will_wait) {
  const std::lock_guard lock(mutex_);
  if (error_) throw StatusError(*error_);
  const uint64_t number = pipeline_.add(operation_for(call));
  if (pipeline_.advance()) link_.wake_agent_if_asleep();
  if (!caller_will_wait) call_helper_if_needed();
  // A thread that sleeps on an earlier collective must come and stage this one.
  if (waiters_ > 0 && pipeline_.has_input_left()) link_.channel().wake_sleepers();
  return number;
}

Operation Communicator::operation_for(const Call& call) {
  const Signature& signature = call.signature;
  const size_t bytes = signature.bytes();
  Operation operation{{.count = signature.count,
                       .timeout_ns = call.timeout.value_or(settings_.timeout).count(),
                       .kind = signature.kind,
                       .type = signature.type,
                       .op = signature.op,
                       .reproducible = static_cast<uint8_t>(signature.reproducible)}};
  const auto input = SharedHeap::instance().find({call.input, bytes});
  const auto output = SharedHeap::instance().find({call.output, bytes});
  if ((input && input->region()->is_inherited()) || (output && output->region()->is_inherited())) {
    throw StatusError(WEIR_ERROR_INVALID,
                      "this buffer was allocated before a fork, so other processes share its "
                      "pages; allocate it after the fork");
  }
  operation.holds = {input, output};
  if (input && output) {
    operation.submission.input = link_.share(*input, call.input);
    operation.submission.output = link_.share(*output, call.output);
  } else {
    operation.input = {call.input, bytes};
    operation.output = {call.output, bytes};
  }
  return operation;
}

bool Communicator::wait(uint64_t collective, Time deadline) {
  return work_until([&] { return pipeline_.finished() > collective || error_; }, deadline);
}

void Communicator::throw_if_failed(uint64_t collective) {
  const std::lock_guard lock(mutex_);
  if (error_ && pipeline_.finished() <= collective) throw StatusError(*error_);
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
  if (auto trouble = link_.trouble(now)) {
    fail(std::move(*trouble), RequestType::kAbort);
    return true;
  }
  if (!pipeline_.advance()) return false;
  link_.wake_agent_if_asleep();
  return true;
}

// What the agent completed before it let go still counts.
void Communicator::fail(StatusError error, RequestType farewell) {
  link_.hang_up(farewell);
  pipeline_.drain();
  pipeline_.abandon();
  error_ = std::move(error);
  link_.channel().wake_sleepers();
  helper_needed_.notify_all();
}

void Communicator::close(bool abort) {
  const std::lock_guard lock(mutex_);
  if (error_) return;
  pipeline_.drain();
  const bool is_clean = !abort && pipeline_.is_empty() && link_.channel().has_started();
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
