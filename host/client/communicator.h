// One rank's handle on its job. Safe from any thread.
//
// Whichever thread waits does the library's work. A helper thread starts only when a non-blocking
// call returns with data still to be copied, since the other ranks must not wait for this one's
// next call.
#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "host/client/agent_link.h"
#include "host/client/courier.h"
#include "host/client/pipeline.h"
#include "host/collective/call.h"

namespace weir {

// What one call has to wait for.
struct Ticket {
  uint64_t collectives = 0;
  Countdown transfers;
};

struct Manner {
  std::optional<Duration> timeout;
  bool caller_will_wait = false;
  weir_losses* losses = nullptr;
};

class Communicator {
 public:
  // A group stops joining if its parent's job fails, since a rank may then never come.
  explicit Communicator(Settings settings, std::weak_ptr<Communicator> parent = {});
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator();

  const Settings& settings() const { return settings_; }
  Rank rank() const { return static_cast<Rank>(settings_.rank); }
  uint16_t size() const { return static_cast<uint16_t>(settings_.size); }

  // In a forked child the object must be neither used nor destroyed.
  bool is_inherited() const;

  // False if the time ran out first. Throws if joining failed.
  bool wait_until_started(Time deadline);

  // Its run of the job, and how many groups of these ranks it has had before. Throws if it has
  // failed, or has yet to start.
  std::pair<Epoch, uint64_t> count_group(const std::vector<int32_t>& ranks);

  Ticket post(const Call& call, const Manner& manner);
  Ticket post(const Transfer& message, const Manner& manner);

  // Whether the call has finished or failed by the deadline.
  bool wait(const Ticket& ticket, Time deadline);
  void throw_if_failed(const Ticket& ticket);

  // Leaves the job. It counts as an abort if asked, or if calls are unfinished.
  void close(bool abort);

 private:
  Operation operation_for(const Call& call, Duration timeout);
  void ask_for_losses(Operation& operation, weir_losses& losses);
  Countdown post_all(std::span<const Transfer> transfers, uint64_t gate, Duration timeout);
  void set_going(const Manner& manner);
  bool has_finished(const Ticket& ticket) const;

  template <class Done>
  bool work_until(Done done, Time deadline, bool is_helper = false);
  bool work(Time now);
  std::optional<StatusError> parent_trouble();
  void fail(StatusError error, RequestType farewell);
  bool has_data_left() const { return pipeline_.has_input_left() || courier_.is_streaming(); }
  bool needs_helper() const { return !error_ && waiters_ == 0 && has_data_left(); }
  void call_helper_if_needed();
  void help();

  Settings settings_;
  std::weak_ptr<Communicator> parent_;
  uint64_t generation_;
  std::mutex mutex_;
  AgentLink link_;
  Pipeline pipeline_;
  Courier courier_;
  std::map<std::vector<int32_t>, uint64_t> groups_made_;
  SharedBytes latest_bitmap_;  // keeps its region for the next
  std::optional<StatusError> error_;
  unsigned waiters_ = 0;
  std::condition_variable helper_needed_;
  std::thread helper_;
};

}  // namespace weir
