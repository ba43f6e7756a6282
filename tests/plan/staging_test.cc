// The stages that a fabric's shape gives a job.
#include <fmt/core.h>

#include <catch2/catch.hpp>

#include "switch/planner/planner.h"
#include "tools/weir/sim/job_demand.h"
#include "tools/weir/sim/scenario_file.h"

namespace weir::sim {
namespace {

struct Planned {
  explicit Planned(const std::string& text)
      : file(parse_jobs(text, "file")),
        topology(file.fabric),
        demands(demands_of(file, topology)),
        placement(plan_jobs(file.fabric, topology, demands)[0]) {}

  std::vector<std::string> stages() const {
    std::vector<std::string> names;
    names.reserve(placement.stages.size());
    for (const Stage& stage : placement.stages)
      names.push_back(fmt::format("{} {} {}", stage.level, stage.senders,
                                  "msab"[static_cast<size_t>(stage.medium)]));
    return names;
  }

  ScenarioFile file;
  Topology topology;
  std::vector<Demand> demands;
  Placement placement;
};

std::string fat_tree(const std::string& pool) {
  return fmt::format(R"(stages = "staged"
    [fat_tree]
    k = 4
    pods = 3
    host = {{ranks = 4}}
    leaf = {{pool = "{0}"}}
    spine = {{pool = "{0}"}}
    core = {{pool = "{0}"}})",
                     pool);
}

TEST_CASE("each level of a fat-tree is a stage, in switches where they have pools", "[plan]") {
  using Names = std::vector<std::string>;
  CHECK(Planned(fat_tree("0B")).stages() == Names{"host 4 m", "rack 2 a", "pod 2 a", "fabric 3 a"});
  CHECK(Planned(fat_tree("8MiB")).stages() ==
        Names{"host 4 m", "rack 2 s", "pod 2 s", "fabric 3 s"});
}

TEST_CASE("every host is the root of as many lanes", "[plan]") {
  const Planned planned(fat_tree("0B"));
  std::map<NodeId, unsigned> lanes;
  for (const Tree& tree : planned.placement.layout.value().trees)
    lanes[tree.vertices[0].node] += tree.lanes;
  REQUIRE(lanes.size() == 12);
  for (const auto& [host, count] : lanes) CHECK(count == lanes.begin()->second);
}

TEST_CASE("agents add the racks whose leaves cannot, below a switch that adds the rest", "[plan]") {
  const Planned planned(R"(
    [leaf_spine]
    leaves = 2
    spines = 1
    hosts_per_leaf = 4
    leaf = {pool = "0B"}
    host_link = {rate = "100Gb/s"}
    spine_link = {rate = "25Gb/s"})");
  CHECK(planned.stages() == std::vector<std::string>{"rack 4 a", "fabric 2 s"});
  CHECK(planned.placement.bits_per_second > 24e9);
}

TEST_CASE("a running job keeps its stages when the planner looks again", "[plan]") {
  Planned planned(fat_tree(GENERATE("0B", "8MiB")));
  planned.demands[0].current = planned.placement.layout;
  CHECK(lay_out_jobs(planned.file.fabric, planned.topology, planned.demands)[0] ==
        planned.placement.layout);
}

}  // namespace
}  // namespace weir::sim
