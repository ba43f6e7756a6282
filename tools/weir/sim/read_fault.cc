// Reads a scenario's [[fault]].
#include <algorithm>

#include "common/base/units.h"
#include "common/fabric/fabric_file.h"
#include "common/fabric/node_names.h"
#include "tools/weir/sim/sections.h"

namespace weir::sim {
namespace {

enum class FaultKind : uint8_t { kNodeDown, kLinkDown, kLinkLoss, kRankDies };
constexpr auto kFaultNames =
    std::to_array<std::string_view>({"node_down", "link_down", "link_loss", "rank_dies"});

bool overlap(const Period& one, const Period& other) {
  return one.start < other.stop.value_or(Duration::max()) &&
         other.start < one.stop.value_or(Duration::max());
}

void read_outages(const TomlSection& section, ScenarioFile& file) {
  section.allow_only({"kind", "start", "stop", "node"});
  const Period period = read_period(section);
  for (const std::string& node : read_nodes(section, "node", file.fabric)) {
    for (const Outage& other : file.outages) {
      if (other.node != node || !overlap(period, {other.start, other.stop})) continue;
      section.fail("start", fmt::format("another fault has '{}' down at that time", node));
    }
    file.outages.push_back({node, period.start, period.stop});
  }
}

// All links between the two nodes, or the one that `index` picks.
std::vector<size_t> find_links(const TomlSection& section, const Fabric& fabric,
                               const std::array<std::string, 2>& ends) {
  std::vector<size_t> links;
  for (const auto [link, side] : fabric.attachments(ends[0])) {
    if (fabric.links[link].ends[1 - side] == ends[1]) links.push_back(link);
  }
  if (ends[1] == kOutside) section.fail("link", "`link` must name both of its ends");
  if (links.empty())
    section.fail("link", fmt::format("no link joins '{}' and '{}'", ends[0], ends[1]));
  if (!section.has("index")) return links;
  size_t index = 0;
  section.read_integer("index", index, 0, std::ssize(links) - 1);
  return {links[index]};
}

void add_link_fault(const TomlSection& section, const LinkFault& fault, ScenarioFile& file) {
  for (const LinkFault& other : file.link_faults) {
    if (other.link != fault.link || !overlap({fault.start, fault.stop}, {other.start, other.stop}))
      continue;
    const auto& ends = file.fabric.links[fault.link].ends;
    section.fail("start", fmt::format("the link from '{}' to '{}' has another fault at that time",
                                      ends[0], ends[1]));
  }
  file.link_faults.push_back(fault);
}

void read_link_faults(const TomlSection& section, LinkFault fault, ScenarioFile& file) {
  const Period period = read_period(section);
  fault.start = period.start;
  fault.stop = period.stop;
  for (const auto& ends : read_link_ends(section, "link", file.fabric)) {
    for (const size_t link : find_links(section, file.fabric, ends)) {
      fault.link = link;
      add_link_fault(section, fault, file);
    }
  }
}

void read_link_down(const TomlSection& section, ScenarioFile& file) {
  section.allow_only({"kind", "start", "stop", "link", "index"});
  read_link_faults(section, {.is_down = true}, file);
}

void read_link_loss(const TomlSection& section, ScenarioFile& file) {
  section.allow_only({"kind", "start", "stop", "link", "index", "loss", "burst"});
  LinkFault fault;
  section.require("loss");
  section.read("loss", fault.loss, parse_probability);
  section.read("burst", fault.burst, parse_burst);
  read_link_faults(section, fault, file);
}

JobSpec& find_job(const TomlSection& section, std::vector<JobSpec>& jobs) {
  if (jobs.size() == 1 && !section.has("job")) return jobs.front();
  section.require("job");
  const std::string name = *section.text("job");
  const auto job = std::ranges::find(jobs, name, &JobSpec::name);
  if (job == jobs.end()) section.fail("job", fmt::format("no job is named '{}'", name));
  return *job;
}

void read_death(const TomlSection& section, ScenarioFile& file) {
  section.allow_only({"kind", "start", "job", "rank"});
  JobSpec& job = find_job(section, file.jobs);
  Rank rank = 0;
  section.require("rank");
  section.read_integer("rank", rank, 0, std::ssize(job.rank_hosts) - 1);
  const Duration time = read_period(section).start;
  if (time < job.start) section.fail("start", "a rank cannot die before its job's `start`");
  if (!job.deaths.emplace(rank, time).second) {
    section.fail("rank", fmt::format("rank {} dies in another fault already", rank));
  }
}

}  // namespace

void read_fault(const TomlSection& section, ScenarioFile& file) {
  section.allow_only(
      {"kind", "start", "stop", "node", "link", "index", "loss", "burst", "job", "rank"});
  FaultKind kind{};
  section.require("kind");
  section.read_choice("kind", kind, kFaultNames);
  switch (kind) {
    case FaultKind::kNodeDown:
      return read_outages(section, file);
    case FaultKind::kLinkDown:
      return read_link_down(section, file);
    case FaultKind::kLinkLoss:
      return read_link_loss(section, file);
    case FaultKind::kRankDies:
      return read_death(section, file);
  }
}

}  // namespace weir::sim
