#include "common/control/windows.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/wire/plan.h"

namespace weir::plan {
namespace {

using Windows = std::vector<uint16_t>;

// For the queues that the model leaves out.
constexpr double kWindowMargin = 1.5;
constexpr double kNoticeableChange = 0.05;

double chunks_for(const Network& network, const Footprint& footprint, double bits_per_second) {
  return bits_per_second / footprint.lanes * footprint.hold_seconds / network.chunk_bits();
}

std::optional<uint16_t> least_given_window(const Network& network, const Layout& layout) {
  std::optional<uint16_t> least;
  for (const Tree& tree : layout.trees) {
    for (const Tree::Vertex& vertex : tree.vertices) {
      if (!network.topology().is_switch(vertex.node)) continue;
      const std::optional<uint16_t> given = network.switch_at(vertex.node).window_chunks;
      if (given && (!least || *given < *least)) least = given;
    }
  }
  return least;
}

// More lanes divide the default among them, so that it still fits the cores' caches.
uint16_t derived_window(const Network& network, const Layout& layout, const Footprint& footprint) {
  const double usual = default_window_chunks(network.fabric().mtu);
  const NodeId root = layout.trees[0].vertices[0].node;
  const double usual_lanes = network.topology().is_switch(root) ? network.switch_at(root).lanes : 1;
  const double needed = chunks_for(network, footprint, footprint.lone_bits_per_second);
  const double chunks =
      std::max(usual * std::min(1.0, usual_lanes / footprint.lanes), kWindowMargin * needed);
  return static_cast<uint16_t>(std::clamp<double>(std::ceil(chunks), 2, kMaxWindowChunks));
}

// The most that send over the network to one agent, in one lane.
size_t senders_to_agents(const Network& network, const Demand& demand, const Layout& layout) {
  size_t most = layout.agent_roots.empty() ? 0 : demand.hosts.size();
  for (const Tree& tree : layout.trees) {
    std::vector<size_t> senders(tree.vertices.size());
    const auto count = [&](NodeId child, uint16_t vertex) {
      const NodeId parent = tree.vertices[vertex].node;
      if (child != parent && !network.topology().is_switch(parent))
        most = std::max(most, ++senders[vertex]);
    };
    for (size_t rank = 0; rank < demand.hosts.size(); ++rank)
      count(demand.hosts[rank], tree.entries[rank]);
    for (const Tree::Vertex& vertex : tree.vertices) count(vertex.node, vertex.parent);
  }
  return most;
}

// A link without a rate may be far slower than the model's, and then a narrow window would starve.
bool may_narrow(const SearchState& state, size_t job) {
  const Share& fair = state.share(job);
  return state.choice(job) && !(state.demand(job).is_pinned && state.current(job)) &&
         fair.bottleneck.kind == Bottleneck::Kind::kLink &&
         state.network().wires()[fair.wire].has_rate;
}

// What one job gives up may put another above its share.
void narrow_to_fair_rates(SearchState& state, Windows& windows) {
  for (bool has_narrowed = true; std::exchange(has_narrowed, false);) {
    const std::vector<Share> unchecked = state.shares_with(windows, false);
    for (size_t job = 0; job < state.size(); ++job) {
      const double fair = state.share(job).bits_per_second;
      if (!may_narrow(state, job) || unchecked[job].bits_per_second <= kClearGain * fair) continue;
      const double chunks = chunks_for(state.network(), state.choice(job)->footprint, fair);
      const double narrow = std::max(1.0, std::round(chunks));
      if (narrow >= windows[job]) continue;
      windows[job] = static_cast<uint16_t>(narrow);
      has_narrowed = true;
    }
  }
}

// A new window costs a pause, like a new tree.
void keep_harmless_windows(SearchState& state, Windows& windows) {
  Windows kept = windows;
  for (size_t job = 0; job < state.size(); ++job) {
    const ChoiceRef& choice = state.choice(job);
    if (choice && choice->is_current) kept[job] = state.demand(job).current->window_chunks;
  }
  if (kept == windows) return;
  const std::vector<Share> before = state.shares_with(kept, false);
  const std::vector<Share> after = state.shares_with(windows, false);
  const bool is_worth_it = has_clear_gain(before, after);
  for (size_t job = 0; job < state.size(); ++job) {
    const double change = std::abs(after[job].bits_per_second - before[job].bits_per_second);
    if (!is_worth_it || change <= kNoticeableChange * before[job].bits_per_second) {
      windows[job] = kept[job];
    }
  }
}

}  // namespace

uint16_t full_window(const Network& network, const Demand& demand, const Layout& layout,
                     const Footprint& footprint) {
  const size_t senders = senders_to_agents(network, demand, layout);
  const uint16_t towards_agents = agents_window(network.fabric(), std::max<size_t>(1, senders));
  if (layout.trees.empty() || footprint.loads.empty()) return towards_agents;
  const uint16_t window =
      least_given_window(network, layout).value_or(derived_window(network, layout, footprint));
  return senders == 0 ? window : std::min(window, towards_agents);
}

Layouts with_final_windows(SearchState& state, bool sets_rates) {
  Windows windows(state.size());
  for (size_t job = 0; job < state.size(); ++job) {
    if (state.choice(job)) windows[job] = state.choice(job)->layout.window_chunks;
  }
  if (sets_rates) narrow_to_fair_rates(state, windows);
  keep_harmless_windows(state, windows);
  Layouts layouts(state.size());
  for (size_t job = 0; job < state.size(); ++job) {
    if (!state.choice(job)) continue;
    layouts[job] = state.choice(job)->layout;
    layouts[job]->window_chunks = windows[job];
  }
  return layouts;
}

}  // namespace weir::plan
