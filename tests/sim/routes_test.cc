#include "common/fabric/topology.h"
#include "tests/sim/scenarios.h"
#include "tests/unit/fabrics.h"
#include "tools/weir/sim/scenario_file.h"

namespace weir::sim {
namespace {

using enum CollectiveKind;

constexpr Duration kFaultTime = 12ms;
constexpr size_t kCalls = 12;

// Sums and messages between all hosts, which are under way at the fault and long after it.
Scenario busy(Fabric fabric, Aggregators aggregators) {
  Scenario scenario{std::move(fabric)};
  scenario.fabric.mtu = 1500;
  for (Link& link : scenario.fabric.links) link.model.bits_per_second = 100'000'000;
  std::vector<Call> calls;
  while (calls.size() < kCalls) {
    calls.insert(calls.end(), {call_of(kAllreduce, 6000), call_of(kAlltoall, 1500)});
  }
  scenario.jobs.push_back(job_on(scenario.fabric, "job", calls));
  scenario.jobs[0].aggregators = aggregators;
  return scenario;
}

// The first switch is the only one with a pool.
Fabric with_forwarders(Fabric fabric) {
  for (Switch& node : std::span(fabric.switches).subspan(1)) node.pool_bytes = 0;
  return fabric;
}

bool is_connected_without(const Fabric& fabric, size_t link) {
  Topology topology(fabric);
  topology.set_link_up(link, false);
  for (uint16_t node = 0; node < static_cast<uint16_t>(topology.graph().node_count()); ++node) {
    if (!topology.is_reachable(NodeId{node}, NodeId{0})) return false;
  }
  return true;
}

}  // namespace

TEST_CASE("rerouting: a job goes on within a second when a spine that forwards it dies") {
  const Fabric fabric = leaf_spine(2, 2, 2);
  Scenario scenario = GENERATE_REF(busy(with_forwarders(fabric), Aggregators::kSwitch),
                                   busy(with_forwarders(fabric), Aggregators::kSharded),
                                   busy(without_switch_pools(fabric), Aggregators::kAuto));
  scenario.outages.push_back({"spine1", kFaultTime});
  const Outcome outcome = simulate_success(scenario);
  CHECK(outcome.counters.at("spine1").forwarded > 0);
  CHECK(longest_call(outcome) > scenario.fabric.link_timeout * 5 / 6);
  CHECK(longest_call(outcome) < 1s);
  CHECK(recovery_time(outcome, kFaultTime) < 1s);
}

TEST_CASE("rerouting: a restarted spine forwards again") {
  Scenario scenario = busy(with_forwarders(leaf_spine(2, 2, 2)), Aggregators::kSharded);
  scenario.outages.push_back({"spine1", 0ms, 1s});
  for (RankScript& rank : scenario.jobs[0].ranks) rank.calls[2].compute_before = 1s;
  CHECK(simulate_success(scenario).counters.at("spine1").forwarded > 100);
}

TEST_CASE("rerouting: hosts use both of their links, and go on with one") {
  const std::string nodes = "[[host]]\nname = 'h[0-2]'\n[[switch]]\nname = 's0'\n";
  const std::string links = "[[link]]\nends = ['h[0-2]', 's0']\n";
  const std::string second_plane = "[[switch]]\nname = 's1'\n[[link]]\nends = ['h[0-2]', 's1']";
  const Fabric fabric = parse_fabric(nodes + links + GENERATE_COPY(links, second_plane), "f");
  Scenario scenario = busy(with_forwarders(fabric), Aggregators::kSharded);
  scenario.link_faults.push_back({.link = 4, .start = kFaultTime, .is_down = true});
  const Outcome outcome = simulate_success(scenario);
  CHECK(longest_call(outcome) > scenario.fabric.link_timeout * 5 / 6);
  CHECK(longest_call(outcome) < 1s);
}

TEST_CASE("rerouting: a job on a random fabric survives any link that has a way round it") {
  Random random(GENERATE(range(0U, 40U)));
  Scenario scenario =
      busy(with_forwarders(tangled_fabric(random)), kPlaces[random.below(kPlaces.size())]);
  Fabric& fabric = scenario.fabric;
  fabric.seed = random.next();
  for (Link& link : fabric.links) link.model.faults = {0.01, 0.01, 0.01, 0.01};
  size_t link = random.below(fabric.links.size());
  while (link < fabric.links.size() && !is_connected_without(fabric, link)) ++link;
  if (link < fabric.links.size()) {
    scenario.link_faults.push_back(
        {.link = link, .start = random.below(20) * 1ms, .is_down = true});
  }
  CHECK(longest_call(simulate_success(scenario)) < 2s);
}

TEST_CASE("rerouting: a fault strikes all the links between two nodes, or the one that it picks") {
  const std::string text =
      leaf_spine_text(2, 1, 1) +
      "spine_link.count = 2\n[[fault]]\nkind = 'link_down'\nlink = ['spine0', 'leaf1']\n";
  CHECK(parse_scenario(text, "f").link_faults.size() == 2);
  const auto picked = parse_scenario(text + "index = 1", "f").link_faults;
  REQUIRE(picked.size() == 1);
  CHECK(picked[0].link == 5);
  CHECK_THROWS_WITH(parse_scenario(text + "index = 2", "f"), Catch::Contains("f:9: `index`"));
}

}  // namespace weir::sim
