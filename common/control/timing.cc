#include "common/control/timing.h"

#include <algorithm>
#include <cmath>

#include "common/control/reserves.h"
#include "common/control/trees.h"

namespace weir::plan {
namespace {

// A chunk's way to its own agent's aggregator, and the result's way back.
constexpr double kHostStageSeconds = 2e-7;

double most_of(const std::map<size_t, double>& seconds) {
  double most = 0;
  for (const auto& [wire, each] : seconds) most = std::max(most, each);
  return most;
}

}  // namespace

Timing::Timing(const Network& network, const Hierarchy& hierarchy, const Demand& demand,
               const Layout& layout, double bits_per_second, bool widens)
    : network_(network),
      hierarchy_(hierarchy),
      demand_(demand),
      bits_per_second_(bits_per_second),
      is_staged_(layout.is_staged),
      frames_of_sum_(widens ? 2 : 1),
      wire_seconds_(network.wires().size()) {
  for (const NodeId host : demand.hosts) ++ranks_on_[host];
  std::map<NodeId, uint32_t> lanes_at;
  for_each_main_lane(demand, layout, [&](const Tree& tree) {
    add_lane(tree);
    // An agent below the root is near its senders, so its credit comes soon.
    for (const Tree::Vertex& vertex : tree.vertices) {
      if (network.topology().is_switch(vertex.node) || vertex == tree.vertices[0])
        ++lanes_at[vertex.node];
    }
  });
  reserved_chunks_ = INFINITY;
  for (const auto& [node, lanes] : lanes_at) {
    reserved_chunks_ =
        std::min(reserved_chunks_, mean_reserved_chunks(network.pool_slots(node), lanes));
  }
}

void Timing::add_lane(const Tree& tree) {
  struct Below {
    std::optional<NodeId> host;
    unsigned level = 0;                     // at which all its ranks are in one group
    std::map<unsigned, unsigned> children;  // by step
  };
  std::vector<Below> vertices(tree.vertices.size());
  busiest_seconds_.push_back(busiest_seconds_.empty() ? 0 : busiest_seconds_.back());

  const auto join = [&](NodeId child, NodeId host, unsigned level, unsigned frames,
                        uint16_t vertex) {
    const NodeId parent = tree.vertices[vertex].node;
    Below& below = vertices[vertex];
    below.host = below.host.value_or(host);
    below.level = std::max({below.level, level, hierarchy_.level_between(host, *below.host)});
    const bool is_host_stage = is_staged_ && child == parent;
    if (is_host_stage && ranks_on_.at(host) == 1) return;
    const unsigned index = is_host_stage ? 0 : level + 1;
    Step& step = steps_[index];
    const bool is_among_them =
        is_staged_ && !is_host_stage && !network_.topology().is_switch(parent);
    step.fan_in = std::max(step.fan_in, ++below.children[index] + (is_among_them ? 1 : 0));
    add_edge(child, parent, frames, step);
  };
  for (size_t rank = 0; rank < demand_.hosts.size(); ++rank)
    join(demand_.hosts[rank], demand_.hosts[rank], 0, 1, tree.entries[rank]);
  for (size_t index = tree.vertices.size() - 1; index > 0; --index) {
    const Below& below = vertices[index];
    if (below.host)
      join(tree.vertices[index].node, *below.host, below.level, frames_of_sum_,
           tree.vertices[index].parent);
  }
  if (busiest_seconds_.size() > 1) return;
  for (auto& [index, step] : steps_) step.queueing_seconds = 2 * most_queued(step.wire_seconds);
}

double Timing::most_queued(const std::map<size_t, double>& wire_seconds) const {
  double most = 0;
  for (const auto& [wire, seconds] : wire_seconds)
    most = std::max(most, seconds - network_.wires()[wire].frame_seconds);
  return most;
}

void Timing::add_edge(NodeId child, NodeId parent, unsigned frames_up, Step& step) {
  const uint16_t flow = flow_of_lane(static_cast<uint16_t>(busiest_seconds_.size() - 1));
  double delay_seconds = child == parent ? kHostStageSeconds : 0;
  double forwarding_seconds = 0;
  for (const auto& [from, to, frames] :
       {std::tuple(child, parent, frames_up), std::tuple(parent, child, 1U)}) {
    for (const DirectedLink& link : network_.topology().path(from, to, flow)) {
      const Wire& wire = network_.wires()[link.index()];
      delay_seconds += wire.delay_seconds;
      forwarding_seconds += wire.frame_seconds;
      step.wire_seconds[link.index()] += frames * wire.frame_seconds;
      busiest_seconds_.back() = std::max(
          busiest_seconds_.back(), wire_seconds_[link.index()] += frames * wire.frame_seconds);
    }
  }
  step.delay_seconds = std::max(step.delay_seconds, delay_seconds);
  step.forwarding_seconds = std::max(step.forwarding_seconds, forwarding_seconds);
  (network_.topology().is_switch(parent) ? step.has_switches : step.has_agents) = true;
}

// One chunk passes the stages in turn. More overlap, until the busiest link or the rate binds.
double Timing::seconds(uint64_t bytes) const {
  const double bits = 8 * static_cast<double>(bytes);
  const double chunks = std::max(1.0, std::ceil(bits / network_.chunk_bits()));
  const double frame_share = network_.frame_share(bits / chunks);
  double trip = 0;
  double queueing = 0;
  for (const auto& [index, step] : steps_) {
    trip += step.delay_seconds + frame_share * step.forwarding_seconds;
    queueing += frame_share * step.queueing_seconds;
  }

  const auto lanes = static_cast<double>(busiest_seconds_.size());
  const auto rest = static_cast<size_t>(std::fmod(chunks, lanes));
  const double busiest = std::floor(chunks / lanes) * busiest_seconds_.back() +
                         (rest > 0 ? busiest_seconds_[rest - 1] : 0);

  // Past the reserve, credit comes only when the first chunks have been to the root and back.
  const double first_round = lanes * reserved_chunks_ * network_.chunk_bits();
  const double after_credit =
      bits > first_round ? trip + queueing + (bits - first_round) / bits_per_second_ : 0;
  return trip + std::max({queueing, frame_share * busiest, after_credit});
}

std::vector<Stage> Timing::stages() const {
  using enum Stage::Medium;
  const double bits = network_.chunk_bits() * static_cast<double>(busiest_seconds_.size());
  std::vector<Stage> stages;
  for (auto entry = steps_.begin(); entry != steps_.end(); ++entry) {
    const auto& [index, step] = *entry;
    const auto next = std::next(entry);
    Stage& stage = stages.emplace_back(
        Stage{name_of_level(0), kSharedMemory, step.fan_in, step.delay_seconds});
    if (index == 0) continue;
    stage.level = next == steps_.end() ? "fabric" : name_of_level(next->first - 1);
    stage.medium = !step.has_agents ? kSwitches : step.has_switches ? kBoth : kAgents;
    if (!step.wire_seconds.empty()) stage.bits_per_second = bits / most_of(step.wire_seconds);
  }
  return stages;
}

}  // namespace weir::plan
