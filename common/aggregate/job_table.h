// The vertices that controllers have installed in one node, be that a switch or an agent. The node
// grants its own slots, and keeps a vertex only while its lease is renewed.
#pragma once

#include <map>
#include <ranges>
#include <string>
#include <vector>

#include "common/aggregate/aggregator.h"
#include "common/fabric/fabric.h"
#include "common/pool/pool.h"

namespace weir {

class JobTable {
 public:
  using TenantEpoch = std::pair<TenantId, Epoch>;

  // The fabric must outlast it.
  JobTable(const Fabric& fabric, Pool& pool, Ports& ports, bool is_agent)
      : fabric_(fabric), pool_(pool), ports_(ports), is_agent_(is_agent) {}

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

  void receive(Message& message, Time now);
  Time transmit(Time now);

 private:
  struct Entry {
    TenantEpoch epoch() const { return {tenant, plan.epoch}; }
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
    std::unique_ptr<Aggregator> aggregator;
    unsigned silent_heartbeats = 0;
    bool is_ready = false;
    bool has_failed = false;
  };

  // By epoch and first lane.
  using Key = std::pair<TenantEpoch, uint16_t>;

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
  Entry* find(const Header& header);
  void wake(Entry& entry);
  Time age_leases(Time now);

  const Fabric& fabric_;
  Pool& pool_;
  Ports& ports_;
  bool is_agent_;
  std::map<Key, Entry> entries_;
  Entry* last_found_ = nullptr;

  // Only these are visited, so the cost of a packet does not grow with the number of jobs.
  std::vector<Entry*> ready_;

  std::map<TenantId, uint32_t> highest_epochs_seen_;
  std::map<TenantId, uint64_t> new_connections_;  // in this heartbeat's interval
  Time deadline_ = kNever;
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
