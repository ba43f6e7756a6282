#include "common/plan/senders.h"

#include <map>

#include "common/aggregate/slot_account.h"
#include "common/plan/basic.h"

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

Senders::Senders(const Fabric& fabric, const Demand& job) : demand(job) {
  demand.hosts.clear();
  demand.can_be_root.clear();
  if (job.current && !job.current->outline.empty()) demand.current = job.current->outline.front();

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

Layout Senders::outline_of(const Layout& flat) const {
  Layout outline{.window_chunks = flat.window_chunks};
  for (const Tree& tree : flat.trees) {
    Tree& condensed = outline.trees.emplace_back(Tree{tree.vertices, {}, tree.lanes});
    for (const Rank rank : first_ranks) condensed.entries.push_back(tree.entries[rank]);
  }
  for (const Rank rank : flat.agent_roots) outline.agent_roots.push_back(sender_of_rank[rank]);
  return outline;
}

Layout Senders::spread_to_ranks(const Fabric& fabric, const Layout& outline) const {
  Layout layout{.window_chunks = outline.window_chunks};
  for (const Tree& tree : outline.trees) {
    Tree& spread = layout.trees.emplace_back(Tree{tree.vertices, {}, tree.lanes});
    for (const uint16_t sender : sender_of_rank) spread.entries.push_back(tree.entries[sender]);
  }
  for (const Rank sender : outline.agent_roots) layout.agent_roots.push_back(first_ranks[sender]);
  if (!layout.agent_roots.empty() && count() < sender_of_rank.size()) {
    layout.window_chunks =
        std::min(layout.window_chunks, agents_window(fabric, sender_of_rank.size()));
  }
  return layout;
}

}  // namespace weir::plan
