#include "switch/planner/planner.h"

#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <set>

#include "tests/plan/model.h"

namespace weir::test {
namespace {

constexpr std::array kPolicies{Policy::kSingle, Policy::kPlaced, Policy::kTree, Policy::kPooled};
constexpr uint64_t kSlot = 8192;
constexpr NodeId kSpine0{2};
constexpr NodeId kSpine1{3};

// leaf0, leaf1, spine0 and spine1, with the first half of the hosts on leaf0.
Fabric two_by_two(unsigned hosts = 4) {
  Fabric fabric;
  for (const char* name : {"leaf0", "leaf1", "spine0", "spine1"}) fabric.add_switch(name);
  for (const char* spine : {"spine0", "spine1"}) {
    for (const char* leaf : {"leaf0", "leaf1"}) fabric.links.push_back({.ends = {leaf, spine}});
  }
  for (unsigned host = 0; host < hosts; ++host) {
    const std::string name = fabric.add_host(fmt::format("h{}", host)).name;
    fabric.links.push_back({.ends = {name, host < hosts / 2 ? "leaf0" : "leaf1"}});
  }
  return fabric;
}

Demand on_all_hosts(const Fabric& fabric, std::string tenant = "default") {
  Demand demand{std::move(tenant), {}, std::vector<bool>(fabric.hosts.size(), true)};
  for (size_t host = 0; host < fabric.hosts.size(); ++host) {
    demand.hosts.push_back(static_cast<NodeId>(fabric.switches.size() + host));
  }
  return demand;
}

std::vector<Placement> plan_all(const Fabric& fabric, const std::vector<Demand>& demands) {
  return plan_jobs(fabric, Topology(fabric), demands);
}

Placement plan_one(const Fabric& fabric, const Demand& demand) {
  return plan_all(fabric, {demand})[0];
}

Topology without_node(const Fabric& fabric, const std::string& name) {
  Topology topology(fabric);
  for (const Attachment end : fabric.attachments(name)) topology.set_link_up(end.link, false);
  return topology;
}

std::set<NodeId> roots_of(const Placement& placement) {
  std::set<NodeId> roots;
  for (const Tree& tree : placement.layout.value().trees) roots.insert(tree.vertices[0].node);
  return roots;
}

void check_form(const Topology& topology, const Demand& demand, const Layout& layout) {
  for (const Tree& tree : layout.trees) {
    std::set<NodeId> switches;
    for (const auto& [node, parent] : tree.vertices) {
      REQUIRE(parent < std::max<size_t>(1, switches.size()));
      REQUIRE(((topology.is_switch(node) || layout.is_staged) && switches.insert(node).second));
    }
    REQUIRE((tree.entries.size() == demand.hosts.size() && tree.lanes > 0));
  }
  REQUIRE(layout.tree_lanes() <= kMaxTreeLanes + (layout.is_staged ? kMaxStagedLanes : 0));
  REQUIRE(std::ranges::is_sorted(layout.agent_roots));
  for (const Rank rank : layout.agent_roots) REQUIRE(demand.can_be_root[rank]);
  REQUIRE(layout.window_chunks > 0);
}

void check_quota(const Instance& instance, const std::vector<Placement>& placements,
                 const Tenant& tenant) {
  const Topology topology(instance.fabric);
  const Model model(instance.fabric, topology);
  std::map<NodeId, uint64_t> reserves;
  std::map<NodeId, uint64_t> busy;
  for (size_t job = 0; job < placements.size(); ++job) {
    const Placement& placement = placements[job];
    if (instance.demands[job].tenant != tenant.name || !placement.layout) continue;
    for (const Lane& lane : model.lanes_of(instance.demands[job], *placement.layout)) {
      for (const NodeId node : lane.aggregators)
        REQUIRE((reserves[node] += 2 * kSlot) <= tenant.quota_bytes);
    }
    for (const auto& [node, slots] : placement.slots)
      REQUIRE((busy[node] += slots * kSlot) <= tenant.quota_bytes);
  }
}

void check_bookings(const Instance& instance, const std::vector<Placement>& placements) {
  const Topology topology(instance.fabric);
  const Model model(instance.fabric, topology);
  std::vector<std::vector<Lane>> lanes;
  std::vector<Usage> usages;
  std::vector<Demand> planned;
  std::vector<double> rates;
  std::map<NodeId, uint32_t> slots;
  for (size_t job = 0; job < placements.size(); ++job) {
    const std::optional<Layout>& layout = placements[job].layout;
    if (!layout) continue;
    check_form(topology, planned.emplace_back(instance.demands[job]), *layout);
    lanes.push_back(model.lanes_of(planned.back(), *layout));
    usages.push_back(usage_of(lanes.back(), layout->window_chunks));
    rates.push_back(placements[job].bits_per_second / model.chunk_bits());
    for (const auto& [node, count] : placements[job].slots) slots[node] += count;
  }
  REQUIRE(std::ranges::min(rates) > 0);
  REQUIRE(model.fullest_link(usages, rates) <= 1 + 1e-6);
  REQUIRE(model.slot_bounds(planned, usages).size() == usages.size());
  for (const auto& [node, count] : slots) {
    REQUIRE(count <= instance.fabric.pool_slots(instance.fabric.switches[index_of(node)]));
  }
}

TEST_CASE("no policy overbooks a link, a pool or a quota, and each repeats itself", "[plan]") {
  for (uint64_t seed = 1; seed <= 6; ++seed) {
    Instance instance = random_instance(
        seed, {.switches = 5, .hosts = 8, .jobs = seed % 2 == 0 ? 3U : 20U, .ranks = 4});
    instance.fabric.tenants = {{"t0", 3}, {"t1", 1, 6 * kSlot}};
    for (size_t job = 0; job < instance.demands.size(); ++job) {
      instance.demands[job].tenant = fmt::format("t{}", job % 3);
      instance.demands[job].can_be_root[job % 4] = false;
    }
    for (const Policy policy : kPolicies) {
      CAPTURE(seed, policy);
      instance.fabric.policy = policy;
      const std::vector<Placement> placements = plan_all(instance.fabric, instance.demands);
      check_bookings(instance, placements);
      check_quota(instance, placements, instance.fabric.tenants[1]);
      REQUIRE(plan_all(instance.fabric, instance.demands) == placements);
    }
  }
}

TEST_CASE("one switch takes jobs while it has room for reserves, and then agents do", "[plan]") {
  Fabric fabric = star_fabric(4);
  fabric.switches[0].pool_bytes = 8 * kSlot;
  fabric.switches[0].lanes = 2;
  fabric.switches[0].window_chunks = 100;
  std::vector<Demand> demands(6, on_all_hosts(fabric));
  demands[2].can_be_root[1] = false;
  demands[3].aggregators = Aggregators::kServer;
  demands[4].aggregators = Aggregators::kSwitch;
  demands[5].can_be_root.assign(4, false);
  const std::vector<Placement> placements = plan_all(fabric, demands);
  const Layout in_switch{{{{{NodeId{0}}}, {0, 0, 0, 0}, 2}}, {}, 100};
  CHECK(placements[0].layout == in_switch);
  CHECK(placements[1].layout == in_switch);
  CHECK(placements[2].layout == Layout{{}, {0, 2, 3}, 48});
  CHECK(placements[3].layout == Layout{{}, {0}, 48});
  CHECK(!placements[4].layout);
  CHECK(!placements[5].layout);
}

TEST_CASE("equal spines share a job, lose it when they die and regain it", "[plan]") {
  const Fabric fabric = two_by_two();
  std::vector<Demand> demands{on_all_hosts(fabric)};
  const Placement both = plan_all(fabric, demands)[0];
  CHECK(roots_of(both) == std::set{kSpine0, kSpine1});

  demands[0].current = both.layout;
  demands[0].is_pinned = true;
  const Placement one = plan_jobs(fabric, without_node(fabric, "spine0"), demands)[0];
  CHECK(roots_of(one) == std::set{kSpine1});
  CHECK(!plan_jobs(fabric, without_node(fabric, "leaf1"), demands)[0].layout);

  demands[0].current = one.layout;
  CHECK(plan_all(fabric, demands)[0].layout == one.layout);
  demands[0].is_pinned = false;
  CHECK(roots_of(plan_all(fabric, demands)[0]) == std::set{kSpine0, kSpine1});
}

TEST_CASE("`single` takes the first live pool, and `placed` the least loaded", "[plan]") {
  Fabric fabric = two_by_two();
  fabric.switches[0].pool_bytes = fabric.switches[1].pool_bytes = 0;
  const std::vector<Demand> demands(2, on_all_hosts(fabric));
  fabric.policy = Policy::kSingle;
  CHECK(roots_of(plan_all(fabric, demands)[1]) == std::set{kSpine0});
  CHECK(roots_of(plan_jobs(fabric, without_node(fabric, "spine0"), demands)[1]) ==
        std::set{kSpine1});
  fabric.policy = Policy::kPlaced;
  const std::vector<Placement> placed = plan_all(fabric, demands);
  CHECK(roots_of(placed[0]) != roots_of(placed[1]));
}

TEST_CASE("`pooled` adds up scarce pools, and agents take what those cannot", "[plan]") {
  Fabric fabric = two_by_two();
  for (Switch& node : fabric.switches) node.pool_bytes = 4 * kSlot;
  Demand demand = on_all_hosts(fabric);
  const Placement with_agents = plan_one(fabric, demand);
  demand.aggregators = Aggregators::kSwitch;
  const Placement pooled = plan_one(fabric, demand);
  fabric.policy = Policy::kTree;
  const Placement tree = plan_one(fabric, demand);
  CHECK(tree.bottleneck.kind == Bottleneck::Kind::kPool);
  CHECK(pooled.bits_per_second > 2 * tree.bits_per_second);
  CHECK(!with_agents.layout.value().agent_roots.empty());
  CHECK(with_agents.bits_per_second > pooled.bits_per_second);
}

// The total rates of a tenant of weight 2 with one job, and of one of weight 1 with `light_jobs`.
std::pair<double, double> tenants_rates(Fabric fabric, size_t light_jobs) {
  fabric.tenants = {{"heavy", 2}};
  std::vector<Demand> demands(light_jobs, on_all_hosts(fabric, "light"));
  demands.push_back(on_all_hosts(fabric, "heavy"));
  for (Demand& demand : demands) demand.aggregators = Aggregators::kSwitch;
  const std::vector<Placement> placements = plan_all(fabric, demands);
  double light = 0;
  for (size_t job = 0; job < light_jobs; ++job) light += placements[job].bits_per_second;
  return {placements.back().bits_per_second, light};
}

TEST_CASE("tenants share links by weight, however many jobs they have", "[plan]") {
  Fabric fabric = two_by_two();
  for (Link& link : fabric.links) link.model = {100'000'000'000, std::chrono::microseconds(10)};
  const auto [heavy, light] = tenants_rates(fabric, GENERATE(1U, 3U));
  CHECK(heavy / light == Approx(2).epsilon(0.15));
}

// Whole pools may serve both tenants better than exact parts of each, which cost more reserves.
TEST_CASE("tenants get their parts of scarce pools, and more jobs buy nothing", "[plan]") {
  Fabric fabric = two_by_two();
  for (Switch& node : fabric.switches) node.pool_bytes = 64 * kSlot;
  for (Link& link : fabric.links) link.model.delay = std::chrono::microseconds(50);
  const double third = tenants_rates(fabric, 0).first / 3;
  const auto [heavy, light] = tenants_rates(fabric, 1);
  CHECK(heavy >= 2 * third);
  CHECK(light >= third);
  const auto [heavy_beside_many, many] = tenants_rates(fabric, 3);
  CHECK(heavy_beside_many >= 0.95 * heavy);
  CHECK(many <= light);
}

TEST_CASE("a static pool gives a tenant one part, and a latecomer none", "[plan]") {
  Fabric fabric = two_by_two();
  fabric.pools = Pools::kStatic;
  fabric.partitions = 2;
  fabric.policy = Policy::kSingle;
  fabric.switches[0].pool_bytes = 16 * kSlot;
  for (Link& link : fabric.links) link.model.delay = std::chrono::microseconds(50);
  const auto placements = plan_all(
      fabric, {on_all_hosts(fabric, "a"), on_all_hosts(fabric, "b"), on_all_hosts(fabric, "c")});
  CHECK(placements[0].bottleneck.kind == Bottleneck::Kind::kQuota);
  CHECK(placements[0].slots.at(NodeId{0}) <= 8);
  CHECK(placements[1].slots == placements[0].slots);
  CHECK(placements[2].slots.empty());
}

TEST_CASE("plans do not depend on the order in which jobs are listed", "[plan]") {
  Instance instance = random_instance(3, {.switches = 5, .hosts = 8, .jobs = 6, .ranks = 4});
  for (Demand& demand : instance.demands) demand.name = demand.tenant;
  std::vector<Placement> expected = plan_all(instance.fabric, instance.demands);
  std::ranges::reverse(instance.demands);
  std::ranges::reverse(expected);
  const std::vector<Placement> placements = plan_all(instance.fabric, instance.demands);
  CHECK(std::ranges::equal(placements, expected, {}, &Placement::layout, &Placement::layout));
}

TEST_CASE("a quota bounds a tenant's slots in each switch", "[plan]") {
  Fabric fabric = two_by_two();
  fabric.tenants = {{"small", 1, 4 * kSlot}};
  const Placement placement = plan_one(fabric, on_all_hosts(fabric, "small"));
  CHECK(placement.bottleneck.kind == Bottleneck::Kind::kQuota);
  for (const auto& [node, slots] : placement.slots) CHECK(slots <= 4);
}

TEST_CASE("a running job moves only for a clear gain", "[plan]") {
  Fabric fabric = two_by_two();
  fabric.policy = GENERATE(Policy::kPlaced, Policy::kTree);
  fabric.switches[0].pool_bytes = fabric.switches[1].pool_bytes = 0;
  Demand demand = on_all_hosts(fabric);
  demand.current = Layout{{{{{kSpine0}}, {0, 0, 0, 0}, 1}}, {}, 50};
  fabric.links[0].model.bits_per_second = 95'000'000'000;
  CHECK(plan_one(fabric, demand).layout == demand.current);
  fabric.links[0].model.bits_per_second = 80'000'000'000;
  CHECK(roots_of(plan_one(fabric, demand)) == std::set{kSpine1});
}

TEST_CASE("groups that come one by one leave the earlier ones alone", "[plan]") {
  const Fabric fabric = two_by_two();
  const Topology topology(fabric);
  std::vector<Demand> demands;
  for (unsigned group = 0; group < 60; ++group) {
    demands.push_back(on_all_hosts(fabric));
    const auto layouts = lay_out_jobs(fabric, topology, demands);
    for (size_t job = 0; job < group; ++job) REQUIRE(layouts[job] == demands[job].current);
    demands.back().current = layouts.back().value();
  }
}

}  // namespace
}  // namespace weir::test
