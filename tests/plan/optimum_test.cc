// The planner against an exhaustive search, for the rate of the slowest job.
#include <catch2/catch.hpp>

#include "common/wire/plan.h"
#include "tests/plan/model.h"

namespace weir::test {
namespace {

// Increments a number in the given base. Returns false when it wraps round.
bool increment(std::vector<uint16_t>& digits, size_t base) {
  for (uint16_t& digit : digits) {
    if (++digit < base) return true;
    digit = 0;
  }
  return false;
}

// An aggregator without children only costs slots, so such trees are skipped.
bool has_idle_vertex(const Tree& tree) {
  for (uint16_t vertex = 1; vertex < static_cast<uint16_t>(tree.vertices.size()); ++vertex) {
    if (std::ranges::count(tree.entries, vertex) == 0 &&
        std::ranges::count(tree.vertices, vertex, &Tree::Vertex::parent) == 0) {
      return true;
    }
  }
  return false;
}

// Adds every tree that extends this one, with every assignment of ranks to vertices. Parent indexes
// never decrease and siblings are sorted, so each tree is generated once.
void add_trees(const Fabric& fabric, Tree tree, std::vector<Tree>& trees) {
  const auto size = static_cast<uint16_t>(tree.vertices.size());
  while (size > 0) {
    if (!has_idle_vertex(tree)) trees.push_back(tree);
    if (!increment(tree.entries, size)) break;
  }
  const Tree::Vertex last = size > 1 ? tree.vertices.back() : Tree::Vertex{};
  for (size_t index = 0; index < fabric.switches.size(); ++index) {
    const auto node = static_cast<NodeId>(index);
    if (fabric.switches[index].pool_bytes == 0) continue;
    if (std::ranges::count(tree.vertices, node, &Tree::Vertex::node) > 0) continue;
    for (uint16_t parent = last.parent; parent < std::max<uint16_t>(1, size); ++parent) {
      if (parent == last.parent && node < last.node) continue;
      Tree larger = tree;
      larger.vertices.push_back({node, parent});
      add_trees(fabric, larger, trees);
    }
  }
}

// Branch and bound over all layouts of at most so many lanes. With more than one lane, the fabric
// must have only one shortest path between any two nodes, so that their order does not matter.
class Exhaustive {
 public:
  Exhaustive(const Model& model, const Instance& instance, size_t most_lanes, double known_rate)
      : model_(model), demands_(instance.demands), most_lanes_(most_lanes), best_(known_rate) {
    for (const Demand& demand : demands_) {
      const std::vector<uint16_t> entries(demand.hosts.size());
      std::vector<Tree> trees;
      add_trees(instance.fabric, {{}, entries}, trees);
      first_agent_ = trees.size();
      for (const NodeId host : demand.hosts) {
        if (instance.fabric.policy == Policy::kPooled) trees.push_back({{{host}}, entries});
      }
      std::vector<Lane>& lanes = lanes_.emplace_back();
      for (const Tree& tree : trees) lanes.push_back(model.lane_of(demand, tree, 0));
      layouts_.emplace_back();
      Usage usage{{}, kMaxWindowChunks};
      add_layouts(usage, 0);
    }
  }

  double best_rate() {
    choose_next();
    return best_;
  }

 private:
  void add_layouts(Usage& usage, size_t first) {
    for (size_t index = first; index < lanes_.back().size(); ++index) {
      usage.lanes.push_back(&lanes_.back()[index]);
      if (model_.upper_bound(usage) > best_ &&
          model_.common_rate(demands_.subspan(lanes_.size() - 1), {&usage, 1}) > best_) {
        layouts_.back().push_back(usage);
      }
      if (usage.lanes.size() < most_lanes_)
        add_layouts(usage, index < first_agent_ ? index : index + 1);
      usage.lanes.pop_back();
    }
  }

  void choose_next() {
    for (const Usage& usage : layouts_[chosen_.size()]) {
      chosen_.push_back(usage);
      const std::vector<double> rates(chosen_.size(), best_);
      if (model_.fullest_link(chosen_, rates) < 1) judge();
      chosen_.pop_back();
    }
  }

  void judge() {
    const double rate = model_.common_rate(demands_, chosen_);
    if (rate <= best_) return;
    if (chosen_.size() < demands_.size()) return choose_next();
    best_ = rate;
  }

  const Model& model_;
  std::span<const Demand> demands_;
  size_t most_lanes_;
  double best_;
  size_t first_agent_ = 0;
  std::vector<std::vector<Lane>> lanes_;
  std::vector<std::vector<Usage>> layouts_;
  std::vector<Usage> chosen_;
};

void compare(Policy policy, Sizes sizes, size_t most_lanes, uint64_t seeds) {
  for (uint64_t seed = 1; seed <= seeds; ++seed) {
    Instance instance = random_instance(seed, sizes);
    instance.fabric.policy = policy;
    const Topology topology(instance.fabric);
    const Model model(instance.fabric, topology);
    const auto layouts = lay_out_jobs(instance.fabric, topology, instance.demands);
    std::vector<std::vector<Lane>> lanes;
    std::vector<Usage> usages;
    for (size_t job = 0; job < layouts.size(); ++job) {
      const Layout& layout = layouts[job].value();
      lanes.push_back(model.lanes_of(instance.demands[job], layout));
      usages.push_back(usage_of(lanes.back(), layout.window_chunks));
    }
    const double planned = model.common_rate(instance.demands, usages);
    const double best = Exhaustive(model, instance, most_lanes, planned * 1.001).best_rate();
    CAPTURE(seed, sizes.jobs);
    CHECK(planned / best >= 0.9);
  }
}

TEST_CASE("`tree` is within 10% of the best choice of one tree for each job", "[plan]") {
  compare(Policy::kTree, {.switches = 4, .hosts = 6, .jobs = 1, .ranks = 4}, 1, 30);
  compare(Policy::kTree, {.switches = 4, .hosts = 6, .jobs = 2, .ranks = 3}, 1, 30);
  compare(Policy::kTree, {.switches = 3, .hosts = 6, .jobs = 3, .ranks = 3}, 1, 30);
}

TEST_CASE("`pooled` is within 10% of the best layouts of a few lanes", "[plan]") {
  compare(Policy::kPooled, {.switches = 3, .hosts = 5, .jobs = 1, .ranks = 3}, 3, 20);
  compare(Policy::kPooled, {.switches = 3, .hosts = 6, .jobs = 2, .ranks = 3}, 2, 20);
}

}  // namespace
}  // namespace weir::test
