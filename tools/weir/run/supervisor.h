// Runs the launcher as two processes, so that either can clean up when the other is killed.
//
// The one that the user started only passes on signals. Its child, the supervisor, owns every node
// and rank, and sits in a process group of its own, out of reach of a signal to the whole job.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "common/os/poller.h"
#include "common/os/signals.h"
#include "tools/weir/run/process.h"

namespace weir {

class Supervisor {
 public:
  Supervisor(Descriptor lifeline, pid_t user_group);

  pid_t start(const Command& command);

  // The wait status, once the child has ended.
  std::optional<int> ended(pid_t child) const;

  // Waits for any event, for at most this long.
  void wait_for_event(Duration longest);

  // Waits for the children to end, for at most this long.
  void await(const std::vector<pid_t>& children, Duration longest);

  // Asks the children to end, and kills those that have not within `grace`.
  void stop(const std::vector<pid_t>& children, Duration grace);

  // The signal that asked the launcher to stop. The death of its other half counts as SIGHUP.
  std::optional<int> interruption() const { return interruption_; }

  // The group that has the terminal, where ranks belong.
  pid_t user_group() const { return user_group_; }
  Poller& poller() { return poller_; }

 private:
  void take_signals();

  Descriptor lifeline_;
  pid_t user_group_;
  Signals signals_;
  Poller poller_;
  std::map<pid_t, int> ended_;
  std::optional<int> interruption_;
};

// Runs `body` in the supervisor, and returns its exit status. Both processes then call `clean_up`.
int supervise(const std::function<int(Supervisor&)>& body, const std::function<void()>& clean_up);

}  // namespace weir
