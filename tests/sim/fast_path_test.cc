// Where the fast path applies. The seed sweeps check that it changes nothing.
#include "tests/sim/fabrics.h"

namespace weir::sim {
namespace {

// The share of a node's frames that took the fast path.
double fast_share(Scenario scenario, const std::string& node) {
  scenario.reception.poll_interval = 100us;
  const Outcome outcome = simulate_success(scenario);
  scenario.reception.has_fast_path = false;
  const Outcome general = simulate_success(scenario);
  CHECK(general.trace_hash == outcome.trace_hash);
  CHECK(general.counters.at(node).fast_path_frames == 0);
  const Counters& counters = outcome.counters.at(node);
  return static_cast<double>(counters.fast_path_frames) / static_cast<double>(counters.lane_frames);
}

}  // namespace

TEST_CASE("most frames of a large sum take the fast path, sealed or not and in any type") {
  Call call = floats(2'000'000);
  call.signature.type = GENERATE(DataType::kFloat32, DataType::kBfloat16);
  Scenario scenario = star(3, {call});
  if (GENERATE(false, true)) scenario.fabric.tenants = {{.name = "default", .key_file = "1"}};
  CHECK(fast_share(scenario, GENERATE("s0", "h0")) > 0.6);
}

TEST_CASE("most frames take the fast path in a deep tree") {
  Scenario scenario{spines_over_leaves(1, 2, 6)};
  scenario.jobs.push_back(job_on(scenario.fabric, "job", {floats(2'000'000)}));
  CHECK(fast_share(scenario, GENERATE("leaf0", "leaf1")) > 0.5);
}

// Here a host sends both contributions and results through one port, so its runs are shorter.
TEST_CASE("many frames take the fast path at sharded roots") {
  Scenario scenario = star(2, {floats(2'000'000)});
  scenario.jobs[0].aggregators = Aggregators::kSharded;
  CHECK(fast_share(scenario, "h0") > 0.25);
}

TEST_CASE("most pieces of an all-to-all take the fast path") {
  CHECK(fast_share(star(2, {call_of(CollectiveKind::kAlltoall, 1'000'000)}), "h0") > 0.5);
}

TEST_CASE("a damaged frame in a run leaves the sum alone") {
  Scenario scenario = star(4, {floats(1'000'000)}, {.corrupt = 0.02});
  CHECK(fast_share(scenario, "s0") > 0.2);
}

}  // namespace weir::sim
