// One rank's handle on its job. Safe from any thread.
//
// Whichever thread waits does the library's work. A helper thread starts only when a non-blocking
// call returns with input still to be copied, since the other ranks must not wait for this one's
// next call.
#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "host/client/agent_link.h"
#include "host/client/pipeline.h"

namespace weir {

struct Call {
  Signature signature;
  const uint8_t* input = nullptr;
  uint8_t* output = nullptr;
  std::optional<Duration> timeout;
};

class Communicator {
 public:
  explicit Communicator(Settings settings);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  const Settings& settings() const { return settings_; }

  // In a forked child the object must be neither used nor destroyed.
  bool is_inherited() const;

  // False if the time ran out first. Throws if joining failed.
  bool wait_until_started(Time deadline);

  // Returns the collective's number.
  uint64_t post(const Call& call, bool caller_will_wait);

  // Whether the collective has finished or failed by the deadline.
  bool wait(uint64_t collective, Time deadline);
  void throw_if_failed(uint64_t collective);

  // Leaves the job. It counts as an abort if asked, or if collectives are unfinished.
  void close(bool abort);

 private:
  template <class Done>
  bool work_until(Done done, Time deadline, bool is_helper = false);
  bool work(Time now);
  void fail(StatusError error, RequestType farewell);
  Operation operation_for(const Call& call);
  bool needs_helper() const { return !error_ && waiters_ == 0 && pipeline_.has_input_left(); }
  void call_helper_if_needed();
  void help();

  Settings settings_;
  uint64_t generation_;
  std::mutex mutex_;
  AgentLink link_;
  Pipeline pipeline_;
  std::optional<StatusError> error_;
  unsigned waiters_ = 0;
  std::condition_variable helper_needed_;
  std::thread helper_;
};

}  // namespace weir
