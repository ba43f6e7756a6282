// Tenants on a switch whose pool is the limit: links are fast and long.
#include <fmt/core.h>

#include "tests/sim/scenarios.h"

namespace weir::sim {
namespace {

constexpr uint64_t kChunkBytes = 8192;
constexpr uint64_t kPoolSlots = 128;
constexpr Duration kDelay = 1ms;

// Long enough that the call's tail, which only partly fills the pool, hardly counts.
constexpr uint64_t kCallChunks = 16 * kPoolSlots;

Scenario pool_bound(std::vector<Tenant> tenants) {
  Scenario scenario{star_fabric(2)};
  scenario.fabric.tenants = std::move(tenants);
  scenario.fabric.switches[0].pool_bytes = kPoolSlots * kChunkBytes;
  scenario.fabric.switches[0].window_chunks = kPoolSlots;
  for (Link& link : scenario.fabric.links) link.model = {100'000'000'000, kDelay};
  return scenario;
}

void add_jobs(Scenario& scenario, const std::string& tenant, size_t jobs, uint64_t chunks) {
  for (size_t job = 0; job < jobs; ++job) {
    const Call call = floats(chunks * kChunkBytes / sizeof(float));
    scenario.jobs.push_back(job_on(scenario.fabric, fmt::format("{}{}", tenant, job), {call}));
    scenario.jobs.back().tenant = tenant;
  }
}

// How many slots the first job kept busy, given that each is held for two RTTs.
double slots_at_work(const Scenario& scenario) {
  const RankOutcome rank = simulate_success(scenario).jobs[0][0];
  return kCallChunks * to_seconds(4 * kDelay) / to_seconds(rank.completions[0] - rank.starts[0]);
}

}  // namespace

TEST_CASE("a tenant's rate follows its weight, however many jobs another runs") {
  const auto [weight, rival_jobs] = GENERATE(table<uint32_t, size_t>({{1, 1}, {2, 1}, {2, 4}}));
  Scenario scenario = pool_bound({{"measured", weight}});
  add_jobs(scenario, "measured", 1, kCallChunks);
  add_jobs(scenario, "rival", rival_jobs, 2 * kCallChunks / rival_jobs);
  CHECK(slots_at_work(scenario) == Approx(kPoolSlots * weight / (weight + 1.0)).epsilon(0.15));
}

TEST_CASE("a tenant alone gets a shared pool, but only its quota or its static partition") {
  Scenario scenario = pool_bound({{"alone"}, {"absent"}});
  add_jobs(scenario, "alone", 1, kCallChunks);
  double bound = kPoolSlots;
  SECTION("shared") {}
  SECTION("a quota") {
    scenario.fabric.tenants[0].quota_bytes = 48 * kChunkBytes;
    bound = 48;
  }
  SECTION("static") {
    scenario.fabric.pools = Pools::kStatic;
    bound = kPoolSlots / 2.0;
  }
  const double slots = slots_at_work(scenario);
  CHECK(slots <= bound);
  CHECK(slots >= 0.85 * bound);
}

TEST_CASE("a job goes to the agents when its tenant has no room in the switch") {
  Scenario scenario = pool_bound({{"first"}});
  add_jobs(scenario, "first", 1, 64);
  SECTION("its quota is taken") {
    scenario.fabric.tenants[0].quota_bytes = 2 * kChunkBytes;
    add_jobs(scenario, "first", 1, 64);
    scenario.jobs[1].name = "late";
  }
  SECTION("all partitions are taken") {
    scenario.fabric.pools = Pools::kStatic;
    add_jobs(scenario, "second", 1, 64);
  }
  scenario.jobs[0].ranks[0].calls[0].compute_before = 1s;
  for (RankScript& rank : scenario.jobs[1].ranks) rank.start = 100ms;
  const Outcome outcome = simulate_success(scenario);
  CHECK(outcome.jobs[0][0].plan.value().is_in_switch());
  CHECK(outcome.jobs[1][0].plan.value().fallback == FallbackReason::kPoolFull);
}

}  // namespace weir::sim
