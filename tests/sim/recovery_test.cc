// What loss and pauses cost, in the scenarios of config/ and in variations of them.
#include <numeric>

#include "common/os/files.h"
#include "tests/sim/fabrics.h"
#include "tools/weir/sim/summary.h"

namespace weir::sim {
namespace {

ScenarioFile example(const std::string& name) {
  const std::string path = WEIR_SOURCE_DIR "/config/" + name + ".toml";
  return parse_scenario(read_file(path), path);
}

double mean_seconds(ScenarioFile file, uint64_t seeds = 1) {
  double sum = 0;
  for (file.fabric.seed = 1; file.fabric.seed <= seeds; ++file.fabric.seed) {
    const JobSummary job = run_scenario(file).summary.jobs.at(0);
    REQUIRE(job.failure.value_or("").empty());
    sum += to_seconds(job.mean);
  }
  return sum / static_cast<double>(seeds);
}

Call tolerant(uint64_t chunks, double tolerance, DataType type = DataType::kFloat32) {
  return {
      {.count = chunks * 1024 / size_of(type), .type = type, .tolerance = tolerance_of(tolerance)}};
}

// The first four links are those between the switches.
Scenario racks_with_lossy_trunks(const std::vector<Call>& calls, bool is_numbered_by_rack) {
  Scenario scenario{spines_over_leaves(2, 2, 4)};
  scenario.fabric.mtu = 1500;
  for (size_t link = 0; link < 4; ++link) scenario.fabric.links[link].model.faults.loss = 0.05;
  JobScript& job = scenario.jobs.emplace_back(job_on(scenario.fabric, "job", calls));
  if (is_numbered_by_rack) std::swap(job.ranks[1].host, job.ranks[2].host);
  return scenario;
}

}  // namespace

TEST_CASE("on long links, 1% loss costs little with a tolerance, and less than without") {
  const auto [name, most, seeds] =
      GENERATE(table<std::string, double, uint64_t>({{"long-rtt", 1.4, 1}, {"two-sites", 1.6, 3}}));
  const ScenarioFile file = example(name);
  ScenarioFile clean = file;
  for (Link& link : clean.fabric.links) link.model.faults = {};
  ScenarioFile exact = file;
  exact.jobs[0].signature.tolerance = 0;
  const double seconds = mean_seconds(file, seeds);
  CHECK(seconds < most * mean_seconds(clean));
  CHECK(seconds < mean_seconds(exact, seeds));
}

TEST_CASE("a tolerant job is no victim of pauses, even with no budget, and storage loses nothing") {
  ScenarioFile file = example(GENERATE("pause-victim", "pause-victim-deep-tree"));
  file.jobs[0].bytes >>= GENERATE(0, 1);
  file.jobs[0].signature.count = file.jobs[0].bytes / sizeof(float);
  for (Flow& flow : file.flows) flow.stop = 4ms;
  const Summary summary = run_scenario(file).summary;
  for (const FlowSummary& flow : summary.flows) CHECK(flow.lost_frames == 0);
  CHECK(summary.all.paused_ns > 0);
  file.fabric.flow_control = FlowControl::kLossy;
  CHECK(to_seconds(summary.jobs[0].mean) < 1.2 * mean_seconds(file));
}

TEST_CASE("a new job does not overrun a shallow buffer") {
  ScenarioFile file = example("shallow-buffer");
  file.jobs[0].iterations = 1;
  file.fabric.congestion = GENERATE(Congestion::kDcqcn, Congestion::kNscc);
  CHECK(run_scenario(file).summary.all.dropped(Drop::kCongestion) == 0);
  file.fabric.congestion = Congestion::kNone;
  CHECK(run_scenario(file).summary.all.dropped(Drop::kCongestion) > 0);
}

TEST_CASE("ECN thresholds decide when a queue marks") {
  ScenarioFile file = example("shallow-buffer");
  file.jobs[0].iterations = 3;
  CHECK(run_scenario(file).summary.all.ecn_marked > 0);
  for (Switch& node : file.fabric.switches) node.ecn_min_bytes = node.ecn_max_bytes = 64 << 20;
  CHECK(run_scenario(file).summary.all.ecn_marked == 0);
}

TEST_CASE("sums that are lost between switches are forgiven, within one bound for all hops") {
  const DataType type = GENERATE(DataType::kFloat32, DataType::kBfloat16);
  Scenario scenario = racks_with_lossy_trunks({tolerant(400, 0.05, type)}, GENERATE(false, true));
  const bool hosts_lose_too = GENERATE(false, true);
  for (Link& link : scenario.fabric.links) {
    if (hosts_lose_too) link.model.faults.loss = 0.05;
  }
  const Outcome outcome = simulate_success(scenario);
  uint64_t most = 0;
  for (const RankOutcome& rank : outcome.jobs[0]) {
    CHECK(rank.forgiven[0] > 0);
    most = std::max<uint64_t>(most, rank.forgiven[0]);
  }
  // The budget is 20, and each of the two hops has half.
  CHECK(most <= 20);
  CHECK((most > 10) == hosts_lose_too);
}

// The simulator checks each sum against what the ranks were told that it lacks.
TEST_CASE("a replayed result tells the ranks that it lacks so") {
  Scenario scenario = racks_with_lossy_trunks(std::vector<Call>(20, tolerant(60, 0.5)), true);
  for (Link& link : scenario.fabric.links) link.model.faults.loss = 0.1;
  scenario.fabric.seed = GENERATE(range(0U, 40U));
  const Duration start = simulate_success(scenario).jobs[0][0].starts[5];
  scenario.outages = {{"spine1", start + 10us, {}, false}};
  simulate_success(scenario);
}

}  // namespace weir::sim
