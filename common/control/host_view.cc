#include "common/control/host_view.h"

#include <map>

#include "common/aggregator/slot_account.h"
#include "common/control/simple_layouts.h"

namespace weir::plan {

Stages stages_of(const Fabric& fabric, const Demand& demand) {
  return demand.stages == Stages::kAuto ? fabric.stages : demand.stages;
}

bool can_combine(const Fabric& fabric, const Demand& demand, Rank rank) {
  const Host& host = fabric.hosts[index_of(demand.hosts[rank]) - fabric.switches.size()];
  return stages_of(fabric, demand) != Stages::kFlat && rank < demand.can_be_root.size() &&
         demand.can_be_root[rank] &&
         most_reserved_for_stages(fabric.pool_slots(host)) >= kSlotsPerReservedChunk;
}

HostView::HostView(const Fabric& fabric, const Demand& job) : demand(job) {
  demand.hosts.clear();
  demand.can_be_root.clear();
  if (job.current && !job.current->host_layout.empty())
    demand.current = job.current->host_layout.front();

  std::map<NodeId, uint16_t> combined;
  for (Rank rank = 0; rank < static_cast<Rank>(job.hosts.size()); ++rank) {
    const NodeId host = job.hosts[rank];
    auto sender = static_cast<uint16_t>(count());
    if (can_combine(fabric, job, rank) || combined.contains(host))
      sender = combined.try_emplace(host, sender).first->second;
    sender_of_rank.push_back(sender);
    if (sender < count()) continue;
    first_ranks.push_back(rank);
    demand.hosts.push_back(host);
    demand.can_be_root.push_back(rank < job.can_be_root.size() && job.can_be_root[rank]);
  }
}

Layout HostView::host_layout_of(const Layout& flat) const {
  Layout host_layout{.window_chunks = flat.window_chunks};
  for (const Tree& tree : flat.trees) {
    Tree& condensed = host_layout.trees.emplace_back(Tree{tree.vertices, {}, tree.lanes});
    for (const Rank rank : first_ranks) condensed.entries.push_back(tree.entries[rank]);
  }
  for (const Rank rank : flat.agent_roots) host_layout.agent_roots.push_back(sender_of_rank[rank]);
  return host_layout;
}

Layout HostView::flat_layout_of(const Fabric& fabric, const Layout& host_layout) const {
  Layout layout{.window_chunks = host_layout.window_chunks};
  for (const Tree& tree : host_layout.trees) {
    Tree& expanded = layout.trees.emplace_back(Tree{tree.vertices, {}, tree.lanes});
    for (const uint16_t sender : sender_of_rank) expanded.entries.push_back(tree.entries[sender]);
  }
  for (const Rank sender : host_layout.agent_roots)
    layout.agent_roots.push_back(first_ranks[sender]);
  if (!layout.agent_roots.empty() && count() < sender_of_rank.size()) {
    layout.window_chunks =
        std::min(layout.window_chunks, agents_window(fabric, sender_of_rank.size()));
  }
  return layout;
}

}  // namespace weir::plan
