#include "common/control/cost_model.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "common/control/reserves.h"

namespace weir::plan {
namespace {

// The RTT through a host's stage, or between a sender and an aggregator in its own agent.
constexpr double kHostStageSeconds = 2e-7;

std::string name_of_level(unsigned level) {
  constexpr auto kNames = std::to_array({"host", "rack", "pod"});
  return level < kNames.size() ? kNames[level] : fmt::format("level {}", level);
}

double most_of(const std::map<size_t, double>& seconds) {
  double most = 0;
  for (const auto& [link, each] : seconds) most = std::max(most, each);
  return most;
}

}  // namespace

CostModel::CostModel(const NetworkModel& network, const Hierarchy& hierarchy, const Demand& demand,
                     const Layout& layout, double bits_per_second, bool widens)
    : network_(network),
      hierarchy_(hierarchy),
      demand_(demand),
      bits_per_second_(bits_per_second),
      is_staged_(layout.is_staged),
      frames_of_sum_(widens ? 2 : 1),
      link_seconds_(network.links().size()) {
  if (demand.has_host_stages()) {
    steps_[0] = {.delay_seconds = kHostStageSeconds,
                 .fan_in = static_cast<unsigned>(demand.most_ranks_of_sender())};
  }
  std::map<NodeId, uint32_t> lanes_at;
  for_each_main_lane(demand, layout, [&](const Tree& tree) {
    add_lane(tree);
    // An agent below the root is close to its senders, so its reserve is not the limit.
    for (const Tree::Vertex& vertex : tree.vertices) {
      if (network.topology().is_switch(vertex.node) || vertex == tree.vertices[0])
        ++lanes_at[vertex.node];
    }
  });
  // The rate model does not know of wide sums.
  if (widens) {
    const double bits = network.chunk_bits() * static_cast<double>(busiest_seconds_.size());
    bits_per_second_ = std::min(bits_per_second_, bits / busiest_seconds_.back());
  }
  reserved_chunks_ = INFINITY;
  for (const auto& [node, lanes] : lanes_at) {
    reserved_chunks_ =
        std::min(reserved_chunks_, mean_reserved_chunks(network.pool_slots(node), lanes));
  }
}

void CostModel::add_lane(const Tree& tree) {
  struct Subtree {
    std::optional<NodeId> host;
    unsigned level = 0;                     // the lowest that has all its ranks in one group
    std::map<unsigned, unsigned> children;  // by step
  };
  std::vector<Subtree> vertices(tree.vertices.size());
  busiest_seconds_.push_back(busiest_seconds_.empty() ? 0 : busiest_seconds_.back());

  const auto join = [&](NodeId child, NodeId host, unsigned level, unsigned frames,
                        uint16_t vertex) {
    const NodeId parent = tree.vertices[vertex].node;
    Subtree& subtree = vertices[vertex];
    subtree.host = subtree.host.value_or(host);
    subtree.level = std::max({subtree.level, level, hierarchy_.level_between(host, *subtree.host)});
    if (is_staged_ && child == parent) return;
    const unsigned index = level + 1;
    Step& step = steps_[index];
    const bool parent_is_sender = is_staged_ && !network_.topology().is_switch(parent);
    step.fan_in = std::max(step.fan_in, ++subtree.children[index] + (parent_is_sender ? 1 : 0));
    add_edge(child, parent, frames, step);
  };
  for (size_t sender = 0; sender < demand_.hosts.size(); ++sender) {
    const bool sends_sum = !demand_.ranks.empty() && demand_.ranks[sender].size() > 1;
    join(demand_.hosts[sender], demand_.hosts[sender], 0, sends_sum ? frames_of_sum_ : 1,
         tree.entries[sender]);
  }
  for (size_t index = tree.vertices.size() - 1; index > 0; --index) {
    const Subtree& subtree = vertices[index];
    if (subtree.host)
      join(tree.vertices[index].node, *subtree.host, subtree.level, frames_of_sum_,
           tree.vertices[index].parent);
  }
  if (busiest_seconds_.size() > 1) return;
  for (auto& [index, step] : steps_) step.queueing_seconds = 2 * most_queued(step.link_seconds);
}

double CostModel::most_queued(const std::map<size_t, double>& link_seconds) const {
  double most = 0;
  for (const auto& [link, seconds] : link_seconds)
    most = std::max(most, seconds - network_.links()[link].frame_seconds);
  return most;
}

void CostModel::add_edge(NodeId child, NodeId parent, unsigned frames_up, Step& step) {
  const uint16_t flow = flow_of_lane(static_cast<uint16_t>(busiest_seconds_.size() - 1));
  double delay_seconds = child == parent ? kHostStageSeconds : 0;
  double forwarding_seconds = 0;
  for (const auto& [from, to, frames] :
       {std::tuple(child, parent, frames_up), std::tuple(parent, child, 1U)}) {
    for (const DirectedLink& hop : network_.topology().path(from, to, flow)) {
      const LinkParams& link = network_.links()[hop.index()];
      delay_seconds += link.delay_seconds;
      forwarding_seconds += link.frame_seconds;
      step.link_seconds[hop.index()] += frames * link.frame_seconds;
      busiest_seconds_.back() = std::max(busiest_seconds_.back(),
                                         link_seconds_[hop.index()] += frames * link.frame_seconds);
    }
  }
  step.delay_seconds = std::max(step.delay_seconds, delay_seconds);
  step.forwarding_seconds = std::max(step.forwarding_seconds, forwarding_seconds);
  (network_.topology().is_switch(parent) ? step.has_switches : step.has_agents) = true;
}

// One chunk crosses the stages in sequence. Further chunks are pipelined, until the busiest link or
// the rate is the limit.
double CostModel::seconds(uint64_t bytes) const {
  const double bits = 8 * static_cast<double>(bytes);
  const double chunks = std::max(1.0, std::ceil(bits / network_.chunk_bits()));
  const double frame_share = network_.frame_share(bits / chunks);
  double rtt = 0;
  double queueing = 0;
  for (const auto& [index, step] : steps_) {
    rtt += step.delay_seconds + frame_share * step.forwarding_seconds;
    queueing += frame_share * step.queueing_seconds;
  }

  const auto lanes = static_cast<double>(busiest_seconds_.size());
  const auto rest = static_cast<size_t>(std::fmod(chunks, lanes));
  const double busiest = std::floor(chunks / lanes) * busiest_seconds_.back() +
                         (rest > 0 ? busiest_seconds_[rest - 1] : 0);

  // Past the reserve, credit comes only when the first chunks have been to the root and back.
  const double first_round = lanes * reserved_chunks_ * network_.chunk_bits();
  const double after_credit =
      bits > first_round ? rtt + queueing + (bits - first_round) / bits_per_second_ : 0;
  return rtt + std::max({queueing, frame_share * busiest, after_credit});
}

std::vector<Stage> CostModel::stages() const {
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
    if (!step.link_seconds.empty()) stage.bits_per_second = bits / most_of(step.link_seconds);
  }
  return stages;
}

}  // namespace weir::plan
