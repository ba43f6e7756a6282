#include "tests/plan/model.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "common/aggregator/pool.h"
#include "common/wire/header.h"

namespace weir::test {

double Model::chunk_bits() const {
  return 8.0 * static_cast<double>(payload_bytes_for(fabric_.mtu));
}

double Model::capacity(size_t directed_link) const {
  constexpr double kHeadersAndFramingBits = 8 * 156;
  const uint64_t rate = fabric_.links[directed_link / 2].model.bits_per_second;
  return (rate == 0 ? 100e9 : static_cast<double>(rate)) / (chunk_bits() + kHeadersAndFramingBits);
}

const Node& Model::node(NodeId id) const {
  if (topology_.is_switch(id)) return fabric_.switches[index_of(id)];
  return fabric_.hosts[index_of(id) - fabric_.switches.size()];
}

Lane Model::lane_of(const Demand& demand, const Tree& tree, uint16_t number) const {
  Lane lane{std::vector<double>(2 * fabric_.links.size())};
  const auto cross = [&](NodeId child, NodeId parent) {
    double seconds = 0;
    for (const auto& [from, to] : {std::pair(child, parent), std::pair(parent, child)}) {
      for (const DirectedLink& link : topology_.path(from, to, flow_of_lane(number))) {
        lane.frames[link.index()] += 1;
        seconds += 1 / capacity(link.index()) +
                   std::max(1e-6, to_seconds(fabric_.links[link.link].model.delay));
      }
    }
    return seconds;
  };
  std::vector<double> to_root;
  for (const auto& [aggregator, parent] : tree.vertices) {
    lane.aggregators.push_back(aggregator);
    to_root.push_back(
        to_root.empty() ? 0 : to_root.at(parent) + cross(aggregator, tree.vertices[parent].node));
  }
  // By vertex: the RTT between the root and the farthest rank below that vertex.
  std::vector<double> farthest(tree.vertices.size());
  for (size_t rank = 0; rank < demand.hosts.size(); ++rank) {
    uint16_t vertex = tree.entries.at(rank);
    const double rtt = to_root.at(vertex) + cross(demand.hosts[rank], lane.aggregators[vertex]);
    for (; vertex != 0; vertex = tree.vertices[vertex].parent)
      farthest[vertex] = std::max(farthest[vertex], rtt);
    farthest[0] = std::max(farthest[0], rtt);
  }
  double wait = 0;
  for (size_t link = 0; link < lane.frames.size(); ++link) {
    wait = std::max(wait, (lane.frames[link] - 1) / capacity(link));
  }
  for (size_t vertex = 0; vertex < farthest.size(); ++vertex) {
    lane.hold_seconds[lane.aggregators[vertex]] =
        farthest[0] + farthest[vertex] - to_root[vertex] + 1.5 * wait;
  }
  return lane;
}

std::vector<Lane> Model::lanes_of(const Demand& demand, const Layout& layout) const {
  std::vector<Tree> trees;
  for (const Tree& tree : layout.main_trees()) trees.insert(trees.end(), tree.lanes, tree);
  for (const Rank rank : layout.agent_roots) {
    trees.push_back({{{demand.hosts.at(rank)}}, std::vector<uint16_t>(demand.hosts.size())});
  }
  std::vector<Lane> lanes;
  lanes.reserve(trees.size());
  for (const Tree& tree : trees) {
    lanes.push_back(lane_of(demand, tree, static_cast<uint16_t>(lanes.size())));
  }
  return lanes;
}

std::vector<double> Model::slot_bounds(std::span<const Demand> demands,
                                       std::span<const Usage> usages) const {
  std::map<NodeId, Pool> pools;
  std::vector<std::tuple<size_t, double, std::unique_ptr<SlotAccount>>> accounts;
  for (size_t job = 0; job < usages.size(); ++job) {
    const std::string& tenant = demands[job].tenant;
    for (const Lane* lane : usages[job].lanes) {
      for (const NodeId aggregator : lane->aggregators) {
        const uint32_t slots = fabric_.pool_slots(node(aggregator));
        Pool& pool = pools.try_emplace(aggregator, slots).first->second;
        auto account = pool.open_account(tenant, fabric_.weight_of(tenant));
        if (!account || account->reserved_chunks() == 0) return {};
        // A switch gives at most half of its pool to reserves, unless that is tiny.
        if (topology_.is_switch(aggregator) && pool.committed() > std::max(slots / 2, 64U))
          return {};
        account->set_demand(usages[job].window_chunks);
        accounts.emplace_back(job, lane->hold_seconds.at(aggregator), std::move(account));
      }
    }
  }
  std::vector<double> bounds(usages.size(), INFINITY);
  for (const auto& [job, hold_seconds, account] : accounts) {
    const double chunks =
        std::min(usages[job].window_chunks, account->reserved_chunks() + account->share());
    const auto lanes = static_cast<double>(usages[job].lanes.size());
    bounds[job] = std::min(bounds[job], lanes * chunks / hold_seconds);
  }
  return bounds;
}

double Model::fullest_link(std::span<const Usage> usages, std::span<const double> rates) const {
  double fullest = 0;
  for (size_t link = 0; link < 2 * fabric_.links.size(); ++link) {
    double frames = 0;
    for (size_t job = 0; job < usages.size(); ++job) {
      const double lane_rate = rates[job] / static_cast<double>(usages[job].lanes.size());
      for (const Lane* lane : usages[job].lanes) frames += lane->frames[link] * lane_rate;
    }
    fullest = std::max(fullest, frames / capacity(link));
  }
  return fullest;
}

double Model::common_rate(std::span<const Demand> demands, std::span<const Usage> usages) const {
  const std::vector<double> bounds = slot_bounds(demands, usages);
  if (bounds.empty()) return 0;
  return std::min(std::ranges::min(bounds),
                  1 / fullest_link(usages, std::vector<double>(usages.size(), 1)));
}

double Model::upper_bound(const Usage& usage) const {
  double bound = 1 / fullest_link({&usage, 1}, std::array{1.0});
  for (const Lane* lane : usage.lanes) {
    for (const NodeId aggregator : lane->aggregators) {
      // A reserved chunk takes two slots, and two more are never lent.
      const uint32_t slots = fabric_.pool_slots(node(aggregator));
      const uint32_t chunks = std::max(slots / 2, slots - std::min(slots, 3U));
      double slot_seconds = 0;
      for (const Lane* other : usage.lanes) {
        if (std::ranges::count(other->aggregators, aggregator) > 0)
          slot_seconds += other->hold_seconds.at(aggregator);
      }
      const auto lanes = static_cast<double>(usage.lanes.size());
      bound = std::min(bound, chunks * lanes / slot_seconds);
    }
  }
  return bound;
}

Usage usage_of(const std::vector<Lane>& lanes, uint32_t window_chunks) {
  Usage usage{{}, window_chunks};
  for (const Lane& lane : lanes) usage.lanes.push_back(&lane);
  return usage;
}

Instance random_instance(uint64_t seed, Sizes sizes) {
  Random random(seed);
  Fabric fabric;
  const auto one_of = [&](std::initializer_list<uint64_t> values) {
    return values.begin()[random.below(values.size())];
  };
  const auto link = [&](const std::string& name, uint64_t to_switch, uint64_t gigabits) {
    fabric.links.push_back({.ends = {name, fmt::format("s{}", to_switch)},
                            .model = {.bits_per_second = gigabits * 1'000'000'000}});
  };
  for (unsigned index = 0; index < sizes.switches; ++index) {
    Switch& added = fabric.add_switch(fmt::format("s{}", index));
    added.pool_bytes = one_of({index == 0 ? 128U : 0U, 64, 128, 256, 8192}) << 10;
    const uint64_t spanning_parent = index == 0 ? 0 : random.below(index);
    for (unsigned earlier = 0; earlier < index; ++earlier) {
      if (earlier == spanning_parent || random.chance(0.4))
        link(added.name, earlier, one_of({25, 40, 100, 200}));
    }
  }
  for (unsigned index = 0; index < sizes.hosts; ++index) {
    const uint64_t to_switch = random.below(sizes.switches);
    link(fabric.add_host(fmt::format("h{}", index)).name, to_switch, one_of({100, 100, 200}));
  }
  std::vector<Demand> demands;
  for (unsigned job = 0; job < sizes.jobs; ++job) {
    Demand demand{fmt::format("t{}", job), {}, std::vector<bool>(sizes.ranks, true)};
    while (demand.hosts.size() < sizes.ranks) {
      const auto host = static_cast<NodeId>(sizes.switches + random.below(sizes.hosts));
      if (std::ranges::count(demand.hosts, host) == 0) demand.hosts.push_back(host);
    }
    demands.push_back(std::move(demand));
  }
  return {std::move(fabric), std::move(demands)};
}

}  // namespace weir::test
