// The tree vertices that controllers have installed in one switch or agent. The node admits a
// vertex against its own pool, and keeps it only while the controller renews its lease.
//
// The main core owns the table. A vertex runs on the core that owns its lane, and the main core
// sends that core an errand to read or change the vertex.
#pragma once

#include <map>
#include <ranges>
#include <string>
#include <vector>

#include "common/aggregator/pool.h"
#include "common/aggregator/running_vertices.h"
#include "common/aggregator/worker_engine.h"
#include "common/fabric/fabric.h"

namespace weir {

class JobTable {
 public:
  // The fabric must outlive the table.
  JobTable(const Fabric& fabric, Pool& pool, Cores& cores, bool is_agent);

  // Applies an Install or a Lease, after `resolve_routes`, and returns the reply.
  control::Installed apply_control(const Control& message);

  // The reply's report covers this vertex, and this node's vertices for the epoch's later lanes.
  control::Installed state_of(TenantEpoch epoch, uint16_t first_lane) const;

  bool has_room(const std::string& tenant, unsigned lanes) const {
    return pool_.has_room(tenant, lanes);
  }
  // Removes the vertices of an epoch that a rank has left, since its controller may be dead.
  void forget(TenantEpoch epoch);

  std::vector<LaneView> lanes() const;
  bool is_empty() const { return entries_.empty(); }

  // For the main core.
  void receive(RxPacket& packet, Time now) { running_.front().receive(packet, now); }
  Time transmit(Time now);
  // For worker cores.
  RunningVertices& running_on(CoreId core) { return running_[index_of(core)]; }

 private:
  struct Entry {
    TenantEpoch epoch() const { return {tenant, plan.epoch}; }
    VertexKey key() const { return {epoch(), vertex.first_lane}; }
    // Estimates the memory of the vertex's slot tables, in ChildStates.
    uint64_t size() const;
    uint64_t connections() const { return uint64_t{vertex.lanes} * children; }

    TenantId tenant{};
    Token job{};
    uint32_t layout_hash = 0;
    Plan plan;
    Vertex vertex;
    uint16_t children = 0;                               // after the last Install page
    std::vector<std::unique_ptr<SlotAccount>> accounts;  // until the aggregator takes them
    Aggregator* aggregator = nullptr;
    unsigned silent_heartbeats = 0;
    bool has_failed = false;
  };

  static auto vertices_of(auto& entries, TenantEpoch epoch, uint16_t first_lane = 0) {
    return std::ranges::subrange(entries.lower_bound({epoch, first_lane}),
                                 entries.upper_bound({epoch, UINT16_MAX}));
  }

  control::Installed install(TenantId tenant, Token job, const control::Install& install);
  std::optional<control::Installed::State> admit(TenantId tenant, Token job,
                                                 const control::Install& install);
  bool is_within_agent_limits(const Entry& entry);
  control::Installed renew(TenantId tenant, Token job, const control::Lease& lease);
  void renew(Entry& entry, const control::Lease& lease);
  void report(const Entry& entry, control::Installed& answer) const;
  template <class Test>
  void remove_if(Test test);
  void start(Entry& entry, Position position);
  CoreId core_of(const Entry& entry) const { return cores_.owner_of(entry.vertex.first_lane); }
  bool is_hoarding(const Entry& entry) const;
  Time age_leases(Time now);

  const Fabric& fabric_;
  Pool& pool_;
  Cores& cores_;
  bool is_agent_;
  std::map<VertexKey, Entry> entries_;
  std::deque<RunningVertices> running_;  // by core

  std::map<TenantId, uint32_t> highest_epochs_seen_;
  std::map<TenantId, uint64_t> new_connections_;  // since the last heartbeat
  Time next_ageing_{};
};

// An Install arrives with addresses only. This fills in the local node's routes to them.
void resolve_routes(Control& message, const auto& router) {
  auto* const install = std::get_if<control::Install>(&message.body);
  if (install == nullptr) return;
  const auto resolve = [&](Route& route) {
    route = router.route_to(route.remote, route.queue_pair);
  };
  if (install->vertex.parent) resolve(*install->vertex.parent);
  for (Branch& child : install->vertex.children) resolve(child.route);
}

}  // namespace weir
