// A communicator's tie to its agent: the socket, the channel, and a watch on the agent's health.
// For one thread at a time.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "host/client/fork_guard.h"
#include "host/client/settings.h"
#include "host/client/shared_heap.h"
#include "host/client/status.h"
#include "host/shm/channel.h"

namespace weir {

inline constexpr Duration kHealthCheckInterval = std::chrono::milliseconds(100);

struct CallerBuffer {
  std::shared_ptr<Allocation> allocation;  // null unless the buffer is from weir_alloc
  std::optional<SharedBytes> shared;  // empty if the agent cannot reach it, so it must be staged
};

class AgentLink {
 public:
  // Connects, and asks to join the job.
  explicit AgentLink(const Settings& settings);

  ClientEnd& channel() { return channel_; }

  // Where the agent will find these bytes. Empty if they are ordinary memory, or if the agent
  // cannot be told of them.
  CallerBuffer share(ConstBytes bytes);
  SharedBytes allocate(size_t bytes);

  void wake_agent_if_asleep();

  // What the agent has reported, if anything. Safe from any thread.
  std::optional<StatusError> job_failure() const;

  // Why the job cannot go on, if it cannot.
  std::optional<StatusError> trouble(Time now);

  // True once the agent has let go of this process's buffers; false if it fails to answer.
  bool hang_up(RequestType farewell);

 private:
  bool send(const Request& request, int attachment = -1) const;
  bool map(const std::shared_ptr<Region>& region);
  std::optional<StatusError> check_agent();

  std::string host_;
  UnsharedSocket socket_;
  Descriptor memory_;
  Mapping mapping_;
  ClientEnd channel_;
  std::map<RegionId, std::weak_ptr<const Region>> shared_regions_;
  std::optional<StatusError> failure_to_map_;
  Time next_health_check_{};
  uint64_t last_pulse_ = 0;
  unsigned checks_without_pulse_ = 0;
};

}  // namespace weir
