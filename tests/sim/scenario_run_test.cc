// The figures of `weir sim`, against what arithmetic says that they must be.
#include <fmt/core.h>

#include <catch2/catch.hpp>

#include "tools/weir/sim/summary.h"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

// A full chunk's frame is about 1% longer than its 8 KiB.
constexpr double kMebibyteSeconds = 8.0 * (1 << 20) / 1e9 * 1.01;

const std::string kNodes = "[[switch]]\nname = 's'\n[[host]]\nname = 'h[0-3]'\n";
const std::string kShapedStar = kNodes + "[[link]]\nends = ['h[0-3]', 's']\nrate = '1Gb/s'\n";
const std::string kShapedJob = kShapedStar + "[[job]]\niterations = 4\n";

// Twice what the link to h2 can carry.
const std::string kOverload =
    kShapedStar + "[[flow]]\nfrom = 'h[0-1]'\nto = 'h2'\nrate = '1Gb/s'\nstop = '200ms'\n";

Run run(const std::string& text) { return run_scenario(parse_scenario(text, "f")); }
JobSummary first_job(const std::string& text) { return run(text).summary.jobs.at(0); }

}  // namespace

TEST_CASE("a scenario's all-reduce takes the time that its links need") {
  const Run result = run(kShapedJob);
  const JobSummary& job = result.summary.jobs[0];
  CHECK(job.times.size() == 4);
  CHECK(to_seconds(job.mean) == Approx(kMebibyteSeconds).epsilon(0.03));
  CHECK(job.bits_per_second == Approx(1e9).epsilon(0.05));
  CHECK(job.bytes.sum() == Approx(4 << 20));
  for (const LinkSummary& link : result.summary.links) CHECK(link.busy == Approx(1).epsilon(0.05));
  const NodeTimeline& root = result.outcome.timeline.nodes.at("s");
  CHECK(root.slots_in_use.peak() > 0);
  CHECK(root.slots_committed.peak() >= root.slots_in_use.peak());
}

TEST_CASE("a scenario's small all-reduce takes one round trip of its links' delay") {
  const JobSummary job = first_job(kShapedStar + "delay = '1ms'\n[[job]]\nsize = 4");
  CHECK(to_seconds(job.times.back()) == Approx(2e-3).epsilon(0.02));
}

TEST_CASE("a scenario's straggler is waited for, which is not completion time") {
  const JobSummary job = first_job(kShapedJob + "compute = '5ms'\ntolerance = '10%'\n" +
                                   "[[job.straggler]]\nrank = 2\ndelay = '20ms'");
  CHECK(to_seconds(job.mean_wait) == Approx(20e-3 * 3 / 4).epsilon(0.02));
  CHECK(to_seconds(job.mean) == Approx(kMebibyteSeconds).epsilon(0.05));
  CHECK(to_seconds(job.elapsed) == Approx(4 * (25e-3 + kMebibyteSeconds)).epsilon(0.05));
  CHECK(job.forgiven == 0);
}

TEST_CASE("a scenario's tolerance forgives within its bound what would be resent") {
  const std::string lossy = kShapedStar + "loss = '2%'\nburst = 2\n[[job]]\n";
  const Summary exact = run(lossy).summary;
  const Summary tolerant = run(lossy + "tolerance = '5%'").summary;
  CHECK(exact.jobs[0].forgiven == 0);
  CHECK(tolerant.jobs[0].forgiven > 0);
  CHECK(tolerant.jobs[0].most_forgiven <= 128 * 5 / 100);
  CHECK(tolerant.hosts.retransmitted_bytes < exact.hosts.retransmitted_bytes / 2);
}

TEST_CASE("a scenario's flow that has room delivers what it offers, while it lasts") {
  const Run result = run(kShapedStar + "[[flow]]\nfrom = 'h0'\nto = 'h1'\nrate = '300Mb/s'\n" +
                         "start = '100ms'\nstop = '200ms'");
  CHECK(result.summary.flows[0].bits_per_second == Approx(300e6).epsilon(0.02));
  CHECK(result.summary.flows[0].lost_frames == 0);
  CHECK(result.summary.links[0].busy == Approx(0.15).epsilon(0.02));
}

TEST_CASE("a scenario's overloaded link drops lossy flows and pauses lossless ones") {
  const auto [setting, traffic, is_paused] = GENERATE(table<std::string, std::string, bool>({
      {"tolerant", "lossy", false},
      {"tolerant", "lossless", true},
      {"pfc", "lossy", true},
      {"lossy", "lossless", false},
  }));
  const Run result =
      run(fmt::format("flow_control = '{}'\n{}class = '{}'", setting, kOverload, traffic));
  const std::vector<FlowSummary>& flows = result.summary.flows;
  CHECK(flows[0].bits_per_second + flows[1].bits_per_second == Approx(1e9).epsilon(0.02));
  CHECK((flows[0].lost_frames + flows[1].lost_frames == 0) == is_paused);
  CHECK((result.summary.all.paused_ns > 0) == is_paused);
  CHECK((result.outcome.timeline.nodes.at("h0").paused_seconds.sum() > 0) == is_paused);
  const LinkSummary& to_sink = result.summary.links[2 * 2 + 1];
  CHECK(to_sink.most_queued_bytes > 1 << 20);
  CHECK(to_sink.most_queued_bytes < 4 << 20);
}

TEST_CASE("a scenario's link faults last from their start to their stop") {
  const std::string fault =
      kShapedJob + "[[fault]]\nlink = ['h1', 's']\nstart = '9ms'\nstop = '14ms'\n";
  const std::string kind = GENERATE("kind = 'link_down'", "kind = 'link_loss'\nloss = '50%'");
  const Summary summary = run(fault + kind).summary;
  const JobSummary& job = summary.jobs[0];
  REQUIRE(job.times.size() == 4);
  CHECK(summary.all.retransmits > 0);
  CHECK(job.p99 == job.times[1]);
  CHECK(job.times[1] > job.times[0] + 1ms);
  CHECK(to_seconds(job.times[3]) == Approx(kMebibyteSeconds).epsilon(0.05));
}

TEST_CASE("a scenario's dead rank or host fails its job, and is named") {
  const auto [fault, named] = GENERATE(table<std::string, std::string>({
      {"kind = 'rank_dies'\nrank = 2", "rank 2"},
      {"kind = 'node_down'\nnode = 'h3'", "rank 3"},
  }));
  const JobSummary job = first_job(kShapedJob + "[[fault]]\nstart = '12ms'\n" + fault);
  CHECK(job.times.size() == 1);
  CHECK_THAT(job.failure.value_or(""), Catch::Contains(named));
}

TEST_CASE("recording a scenario changes no frame, and the seed does") {
  Scenario scenario = script_scenario(parse_scenario(kShapedStar + "loss = '1%'", "f"));
  const uint32_t recorded = simulate(scenario).trace_hash;
  scenario.records = false;
  CHECK(simulate(scenario).trace_hash == recorded);
  ++scenario.fabric.seed;
  CHECK(simulate(scenario).trace_hash != recorded);
}

TEST_CASE("a scenario's series keep their sums and peaks when their steps merge") {
  Series sums;
  Series peaks(Series::Kind::kPeak);
  sums.add(3, Time(0us), Time(30us));
  peaks.set(7, Time(10us));
  peaks.set(2, Time(11us));
  sums.add(5, Time(500ms), Time(1s));
  for (Series* series : {&sums, &peaks}) series->finish(Time(1s));
  CHECK(sums.values().size() <= Series::kMaxSteps);
  CHECK(sums.step() == peaks.step());
  CHECK(sums.values().front() == Approx(3));
  CHECK(sums.sum() == Approx(8));
  CHECK(std::pair(peaks.values().front(), peaks.values().back()) == std::pair(7.0, 2.0));
}

}  // namespace weir::sim
