// A communicator's connection to its agent: the socket, the channel, and the health check. For one
// thread at a time.
#pragma once

#include <deque>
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

struct GrantedMemory {
  Rank lender = 0;
  RegionId region{};
  Descriptor memory;
};

class AgentLink {
 public:
  // Connects, and asks to join the job.
  explicit AgentLink(const Settings& settings);

  ClientEnd& channel() { return channel_; }

  // Looks a buffer up in the shared heap, and has the agent map its region if it has not yet.
  CallerBuffer share(ConstBytes bytes);
  SharedBytes allocate(size_t bytes);

  void wake_agent_if_asleep();

  // These four throw if the agent takes no requests. The region comes later, as a grant.
  void ask_for_region(Rank lender, RegionId region);
  void raise(const Alarm& alarm);
  void stand_by(RequestType request);
  void vote(const control::Vote& vote);
  std::optional<GrantedMemory> take_grant();

  // The failure that the agent has reported, if any. Safe from any thread.
  std::optional<StatusError> job_failure() const;

  // Why the job cannot go on, if so: it has failed, or the agent has refused, died or stalled.
  std::optional<StatusError> check_health(Time now);
  // Whether the agent has refused, died or stalled, whatever has become of the job.
  std::optional<StatusError> check_agent(Time now);

  // True once the agent has stopped using this process's buffers; false if it does not answer.
  bool disconnect(RequestType last_request);
  // Disconnects at once, from an agent that is known to have stopped using those buffers.
  void hang_up() { socket_.shut_down(); }

 private:
  bool send(const Request& request, int attachment = -1) const;
  bool map(const std::shared_ptr<Region>& region);
  void require(std::string_view request) const;
  void read_socket();

  std::string host_;
  UnsharedSocket socket_;
  Descriptor memory_;
  Mapping mapping_;
  ClientEnd channel_;
  std::map<RegionId, std::weak_ptr<const Region>> shared_regions_;
  std::optional<StatusError> failure_;  // of the socket, or of sharing memory
  std::deque<GrantedMemory> grants_;
  Time next_health_check_{};
  uint64_t last_heartbeat_ = 0;
  unsigned missed_heartbeats_ = 0;
};

}  // namespace weir
