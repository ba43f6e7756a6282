// The vertices that controllers have installed in one node, be that a switch or an agent. The node
// grants its own slots, and keeps a vertex only while its lease is renewed.
//
// The main core owns it. A vertex runs on the core of its lane, which is halted to read or change
// it.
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
  // The fabric must outlast it.
  JobTable(const Fabric& fabric, Pool& pool, Cores& cores, bool is_agent);

  // Takes a message that `is_for_aggregator`, whose routes are ready for use.
  control::Installed obey(const Control& message);

  // The report covers this vertex and the epoch's later ones here.
  control::Installed state_of(TenantEpoch epoch, uint16_t first_lane) const;

  bool has_room(const std::string& tenant, unsigned lanes) const {
    return pool_.has_room(tenant, lanes);
  }
  // For an epoch that a rank has left behind. Its controller may be dead, and withdraw nothing.
  void forget(TenantEpoch epoch);

  std::vector<LaneView> lanes() const;
  bool is_empty() const { return entries_.empty(); }

  // For the main core.
  void receive(RxPacket& packet, Time now) { running_.front().receive(packet, now); }
  Time transmit(Time now);
  // For the others.
  RunningVertices& running_on(CoreId core) { return running_[index_of(core)]; }

 private:
  struct Entry {
    TenantEpoch epoch() const { return {tenant, plan.epoch}; }
    VertexKey key() const { return {epoch(), vertex.first_lane}; }
    // What its tables will take, in seats of slots.
    uint64_t size() const;
    uint64_t connections() const { return uint64_t{vertex.lanes} * children; }

    TenantId tenant{};
    Token job{};
    uint32_t layout_hash = 0;
    Plan plan;
    Vertex vertex;
    uint16_t children = 0;                               // once all have come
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
  bool can_afford(const Entry& entry);
  control::Installed renew(TenantId tenant, Token job, const control::Lease& lease);
  void renew(Entry& entry, const control::Lease& lease);
  void report(const Entry& entry, control::Installed& answer) const;
  template <class Test>
  void remove_if(Test test);
  void start(Entry& entry, Position position);
  CoreId core_of(const Entry& entry) const { return cores_.owner_of(entry.vertex.first_lane); }
  Time age_leases(Time now);

  const Fabric& fabric_;
  Pool& pool_;
  Cores& cores_;
  bool is_agent_;
  std::map<VertexKey, Entry> entries_;
  std::deque<RunningVertices> running_;  // by core

  std::map<TenantId, uint32_t> highest_epochs_seen_;
  std::map<TenantId, uint64_t> new_connections_;  // in this heartbeat's interval
  Time next_ageing_{};
};

// An Install from the wire has only addresses. `router` gives this node's own ways to them.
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
