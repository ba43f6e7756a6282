// An agent's protocol engine: every decision, and no I/O. One thread drives each core's `engine`.
// Only the main core calls the other functions.
#pragma once

#include <memory>
#include <vector>

#include "common/base/random.h"
#include "common/control/controller.h"
#include "host/datapath/member.h"

namespace weir {

struct JoinRequest {
  std::string tenant;
  std::string job;
  Rank rank = 0;
  uint16_t ranks = 0;
  Duration timeout{};
  Aggregators aggregators = Aggregators::kAuto;
  Stages stages = Stages::kAuto;
  uint32_t user = 0;  // who runs the rank
};

class HostEngine final : public LaneEngine {
 public:
  // `seed` must differ from one start of an agent to the next: its members' tokens come from it.
  // The fabric must outlast the engine.
  HostEngine(const Fabric& fabric, const Host& self, uint64_t seed, Ports& ports,
             const Secrets& secrets = {}, Workers* workers = nullptr)
      : HostEngine(fabric, Topology(fabric), self, seed, ports, secrets, workers) {}
  // For many engines in one process: copies of one topology share its tables.
  HostEngine(const Fabric& fabric, const Topology& topology, const Host& self, uint64_t seed,
             Ports& ports, const Secrets& secrets = {}, Workers* workers = nullptr);

  Duration liveness() const { return fabric_.liveness; }

  // The member stays valid until its `close`.
  Member& join(const JoinRequest& request, Time now);

  // Call this once, when the member has started. If its job has other ranks on this host, they
  // share a segment, which `make_memory` provides for the first of them.
  using MakeSegment = std::function<std::unique_ptr<SegmentMemory>(size_t bytes)>;
  HostSetup join_host(Member& member, const MakeSegment& make_memory);

  void receive(PortId port, std::span<Packet> frames, Time now) override;
  Time transmit(Time now) override;
  Engine& engine(CoreId core) override;
  CoreId owner_of(ConstBytes frame) const override;

  Route route_to(const Address& peer, QueuePair queue_pair = kControlQueuePair) const {
    return state_.network.route_to(peer, queue_pair);
  }

  const LinkMonitor& links() const { return state_.network.links(); }
  bool has_stages() const { return !state_.stages.is_empty(); }
  size_t member_count() const { return members_.size(); }
  const Pool& pool() const { return state_.pool; }
  const Traffic& traffic() const { return state_.traffic; }
  size_t looped_frames() {
    return state_.network.looped_frames().size() + state_.cores.looped_frames();
  }

  // None unless this host is the controller.
  std::vector<JobStatus> jobs() const;

 private:
  void receive_on(CoreId core, RxPacket& packet, Time now) override;
  Time transmit_on(CoreId core, Time now) override;
  void receive_frame(PortId port, Packet frame, RxRun& run, Time now);
  void receive_control(const RxPacket& packet, Time now);
  void apply_control(Control& control, const Route& reply_route);
  void follow_controller();
  std::optional<std::string> explain_no_key(const std::string& tenant);
  Time transmit_for_members(Time now);

  const Fabric& fabric_;
  Mac mac_;
  RxAuth rx_auth_;
  HostState state_;
  Endpoint endpoint_;
  std::optional<Controller> controller_;
  NodeId followed_{};  // the controller that the uplink leads to
  uint64_t topology_version_ = 0;
  Random random_;
  std::vector<std::unique_ptr<Member>> members_;
  std::vector<Member*> by_queue_pairs_;
  bool has_overflowed_ = false;  // the TX queue, in the members' last turn
  Time held_until_{};            // zero unless the members wait for room after that
};

}  // namespace weir
