// The plans as JSON.
#include "tools/weir/output/json.h"
#include "tools/weir/plan/report.h"

namespace weir {
namespace {

using output::Json;
using output::or_null;

Json tree_json(const Topology& topology, const PlannedJob& job, const Tree& tree) {
  const auto name_of = [&](size_t vertex) { return topology.name_of(tree.vertices[vertex].node); };
  Json json{{"root", name_of(0)},
            {"lanes", tree.lanes},
            {"switches", Json::object()},
            {"hosts", Json::object()}};
  for (size_t vertex = 0; vertex < tree.vertices.size(); ++vertex) {
    json[topology.is_switch(tree.vertices[vertex].node) ? "switches" : "hosts"][name_of(vertex)] = {
        {"parent", vertex == 0 ? Json() : Json(name_of(tree.vertices[vertex].parent))},
        {"ranks", job.ranks_entering(tree, vertex)}};
  }
  return json;
}

void add_stages(const PlannedJob& job, const Layout& layout, Json& json) {
  const Placement& placement = job.placement;
  json["staged"] = layout.is_staged || job.demand.has_host_stages();
  json["flat_lanes"] = layout.flat_lanes;
  json["flat_below_bytes"] = layout.flat_below.bytes;
  json["widened_flat_below_bytes"] = layout.flat_below.widened_bytes;
  json["stages"] = json["times"] = Json::array();
  for (const Stage& stage : placement.stages) {
    json["stages"].push_back({{"level", stage.level},
                              {"runs_on", kMediumNames[static_cast<size_t>(stage.medium)]},
                              {"senders", stage.senders},
                              {"latency_seconds", stage.latency_seconds},
                              {"bits_per_second", or_null(stage.bits_per_second)}});
  }
  for (const auto& [bytes, flat, staged] : placement.estimates) {
    json["times"].push_back({{"bytes", bytes},
                             {"flat_seconds", flat},
                             {"staged_seconds", or_null(staged)},
                             {"staged", job.is_staged_at(bytes)}});
  }
}

Json bottleneck_json(const Topology& topology, const Bottleneck& bottleneck) {
  using enum Bottleneck::Kind;
  constexpr auto kKinds = std::to_array({"none", "link", "pool", "quota", "window"});
  Json json{{"kind", kKinds[static_cast<size_t>(bottleneck.kind)]}};
  if (bottleneck.kind == kLink) {
    json["from"] = topology.name_of(bottleneck.node);
    json["to"] = topology.name_of(bottleneck.peer);
  } else if (bottleneck.kind == kPool || bottleneck.kind == kQuota) {
    json["node"] = topology.name_of(bottleneck.node);
  }
  return json;
}

Json job_json(const Topology& topology, const PlannedJob& job) {
  const Placement& placement = job.placement;
  const Layout layout = placement.layout.value_or(Layout{});
  Json json{{"tenant", job.demand.tenant},
            {"ranks", job.ranks()},
            {"failure", placement.layout ? Json() : Json(why_unplanned(job.demand, topology))},
            {"bits_per_second", placement.bits_per_second},
            {"bottleneck", bottleneck_json(topology, placement.bottleneck)},
            {"slots", Json::object()},
            {"window_chunks", layout.window_chunks},
            {"trees", Json::array()},
            {"agents", Json::array()}};
  add_stages(job, layout, json);
  for (const auto& [node, slots] : placement.slots) json["slots"][topology.name_of(node)] = slots;
  for (const Tree& tree : layout.trees) json["trees"].push_back(tree_json(topology, job, tree));
  for (const Rank sender : layout.agent_roots) {
    json["agents"].push_back(topology.name_of(job.demand.hosts[sender]));
  }
  return json;
}

}  // namespace

std::string format_json(const PlanReport& report) {
  Json json{{"policy", report.policy()}, {"jobs", Json::object()}};
  for (const PlannedJob& job : report.jobs)
    json["jobs"][job.demand.name] = job_json(report.topology, job);
  return output::dump_document(json);
}

}  // namespace weir
