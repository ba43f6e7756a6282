#include "tools/weir/status/top.h"

#include <fmt/format.h>

#include "common/base/units.h"
#include "tools/weir/output/table.h"

namespace weir {
namespace {

std::string key_of(const Json& job) { return Json::array({job["tenant"], job["name"]}).dump(); }

// A node that has restarted counts from zero.
double rate_of(const Json& before, const Json& after, const std::string& key, double seconds) {
  const double old = before.value(key, 0.0);
  const double now = after.value(key, 0.0);
  return (now >= old ? now - old : now) / seconds;
}

std::string describe_drops(const Json& before, const Json& after, double seconds) {
  std::vector<std::string> items;
  for (const auto& [reason, count] : after.items()) {
    const double rate = rate_of(before, after, reason, seconds);
    if (rate > 0) items.push_back(fmt::format("{} {:.0f}", reason, std::ceil(rate)));
  }
  return items.empty() ? "-" : fmt::to_string(fmt::join(items, ", "));
}

Row node_row(const std::string& name, const Json& before, const Json& after, double seconds) {
  if (after.contains("down")) return {name, "down"};
  const auto rate = [&](const char* key, double scale, int digits) {
    return fmt::format("{:.{}f}", rate_of(before, after, key, seconds) * scale, digits);
  };
  return {name,
          rate("rx_bytes", 8e-9, 3),
          rate("tx_bytes", 8e-9, 3),
          rate("chunks_aggregated", 1, 0),
          after["slots_in_use"].dump() + "/" + after["pool_slots"].dump(),
          rate("retransmits", 1, 0),
          rate("forgiven", 1, 0),
          rate("paused_ns", 1e-7, 0) + "%",
          describe_drops(before.value("drops", Json::object()), after["drops"], seconds)};
}

void add_pool_rows(const std::string& name, const Json& node, std::vector<Row>& rows) {
  if (!node.contains("tenants")) return;
  for (const auto& [tenant, held] : node["tenants"].items()) {
    const double share =
        held["slots_committed"].get<double>() / std::max(1.0, node["pool_slots"].get<double>());
    rows.push_back({name, tenant, held["weight"].dump(), held["slots_committed"].dump(),
                    fmt::format("{:.0f}%", 100 * share)});
  }
}

void add_queue_rows(const std::string& name, const Json& node, std::vector<Row>& rows) {
  for (const Json& port : node.value("ports", Json::array())) {
    if (port["queued_bytes"] != 0)
      rows.push_back({name, port["peer"], format_size(port["queued_bytes"])});
  }
}

}  // namespace

void Top::note_waits(const Json& status) {
  for (const Json& job : jobs_of(status)) {
    Waits& waits = waits_[key_of(job)];
    ++waits.looks;
    // When all are awaited, they are merely under way.
    if (job["waiting_for"].size() == job["ranks"]) continue;
    for (const Rank rank : job["waiting_for"]) ++waits.by_rank[rank];
  }
}

std::string Top::describe_stragglers(const Json& job) const {
  const auto waits = waits_.find(key_of(job));
  if (waits == waits_.end() || waits->second.by_rank.empty()) return "-";
  const auto& by_rank = waits->second.by_rank;
  const unsigned most =
      std::ranges::max_element(by_rank, {}, [](const auto& entry) { return entry.second; })->second;
  Ranks ranks;
  for (const auto& [rank, looks] : by_rank) {
    if (looks == most) ranks.push_back(rank);
  }
  return fmt::format("{} ({}% of the time)", describe_ranks(ranks),
                     100 * most / waits->second.looks);
}

std::string Top::format(const Json& before, const Json& after, double seconds) {
  std::vector<Row> nodes{{"node", "in Gb/s", "out Gb/s", "chunks/s", "slots", "resent/s",
                          "forgiven/s", "paused", "drops/s"}};
  std::vector<Row> pools{{"pool", "tenant", "weight", "slots", "share"}};
  std::vector<Row> queues{{"queue at", "toward", "holds"}};
  std::map<std::string, Json> old;
  for (const auto& [name, node] : nodes_of(before)) old[name] = *node;
  for (const auto& [name, node] : nodes_of(after)) {
    const bool was_up = old.contains(name) && !old[name].contains("down");
    nodes.push_back(node_row(name, was_up ? old[name] : *node, *node, seconds));
    add_pool_rows(name, *node, pools);
    add_queue_rows(name, *node, queues);
  }
  std::map<std::string, Json> old_jobs;
  for (const Json& job : jobs_of(before)) old_jobs[key_of(job)] = job;
  std::vector<Row> jobs{{"job", "tenant", "ranks", "state", "collectives/s", "waits most for"}};
  for (const Json& job : jobs_of(after)) {
    const double rate = rate_of(old_jobs.try_emplace(key_of(job), Json::object()).first->second,
                                job, "collectives", seconds);
    jobs.push_back({job["name"], job["tenant"], job["ranks"].dump(), job["state"],
                    fmt::format("{:.1f}", rate), describe_stragglers(job)});
  }
  waits_.clear();
  return format_table(nodes) + format_unless_empty(pools) + format_unless_empty(queues) +
         format_unless_empty(jobs);
}

}  // namespace weir
