#include "tools/weir/inspect/job_report.h"

#include "tools/weir/inspect/json.h"
#include "tools/weir/inspect/senders.h"

namespace weir::inspect {
namespace {

constexpr auto kStateNames =
    std::to_array<std::string_view>({"unknown", "joining", "running", "finished", "failed"});
constexpr auto kCauseNames = std::to_array<std::string_view>(
    {"peer_left", "peer_died", "aborted", "timeout", "mismatch", "refused", "unreachable"});
constexpr auto kReasonNames =
    std::to_array<std::string_view>({"join", "start", "call", "chunk", "result", "credit"});
constexpr size_t kMostSenders = 2 * size_t{kMaxRanks};
constexpr size_t kMostEpochs = 1024;

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json parties_json(const std::set<Party>& parties, const JobTrace& job, const Names& names) {
  std::set<Rank> ranks;
  std::set<std::string> nodes;
  for (const Party& party : parties) {
    if (party.rank) ranks.insert(*party.rank);
    if (party.address != Ipv4{}) nodes.insert(node_of(party, job, names));
  }
  return {{"ranks", ranks}, {"nodes", nodes}};
}

Json waits_json(const JobTrace& job, const Names& names) {
  Json waits = Json::array();
  for (const Wait& wait : job.waits) {
    Json& json = waits.emplace_back();
    json["reason"] = kReasonNames[static_cast<size_t>(wait.reason)];
    json["waiting"] = parties_json(wait.waiting, job, names);
    json["awaited"] = parties_json(wait.awaited, job, names);
    json["collective"] = or_null(wait.collective);
    json["chunk"] = or_null(wait.chunk);
    json["lane"] = or_null(wait.lane);
    json["lane_chunk"] = or_null(wait.lane_chunk);
    json["seconds"] = to_seconds(wait.lasted);
    json["text"] = describe(wait, job, names);
  }
  return waits;
}

Json shapes_json(const CollectiveLog& log) {
  Json shapes = Json::array();
  for (const auto& [shape, tally] : log.tallies()) {
    const Signature signature{shape.count, shape.kind, shape.type, shape.op};
    Json& json = shapes.emplace_back();
    json["kind"] = name_of(shape.kind);
    json["type"] = shape.kind == CollectiveKind::kBarrier ? Json() : Json(name_of(shape.type));
    json["op"] = signature.reduces() ? Json(name_of(shape.op)) : Json();
    json["bytes"] = signature.bytes();
    json["collectives"] = tally.collectives;
    json["min_seconds"] = to_seconds(tally.shortest);
    json["mean_seconds"] = tally.seconds / static_cast<double>(tally.collectives);
    json["max_seconds"] = to_seconds(tally.longest);
    json["bits_per_second"] = bits_per_second(tally.result_bytes, tally.seconds);
  }
  return shapes;
}

Json sender_json(const Party& party, const SenderCounts& counts, const JobTrace& job,
                 const Names& names) {
  Json json;
  json["rank"] = or_null(party.rank);
  json["node"] = node_of(party, job, names);
  json["address"] = to_string(party.address);
  json["sent_bytes"] = counts.sent_bytes;
  json["received_bytes"] = counts.received_bytes;
  json["bits_per_second"] =
      bits_per_second(counts.sent_bytes, to_seconds(job.last_seen - job.first_seen));
  json["retransmits"] = counts.retransmits;
  json["results_resent"] = counts.results_resent;
  json["forgiven"] = counts.forgiven;
  json["ecn_marked"] = counts.ecn_marked;
  json["seconds_last"] = to_seconds(counts.time_last);
  return json;
}

Json outline(const JobTrace& job, const Names& names) {
  const JobTrace::State state = job.state();
  Json json;
  json["tenant"] = text_or_null(job.tenant.empty() ? names.of(job.tenant_id) : job.tenant);
  json["name"] = text_or_null(job.name);
  json["ranks"] = job.ranks == 0 ? Json() : Json(job.ranks);
  json["epochs"] = Json::array();
  for (const auto& [epoch, trace] : job.epochs) {
    if (json["epochs"].size() < kMostEpochs)
      json["epochs"].push_back({{"counter", epoch.counter}, {"controller", epoch.controller}});
  }
  json["start_ns"] = job.first_seen.count();
  json["seconds"] = to_seconds(job.last_seen - job.first_seen);
  json["state"] = kStateNames[static_cast<size_t>(state)];
  json["error"] = nullptr;
  if (state == JobTrace::State::kFailed && job.failure) {
    json["error"] = {{"cause", kCauseNames[static_cast<size_t>(job.failure->cause)]},
                     {"text", job.failure->text}};
  }
  json["waits"] = waits_json(job, names);
  json["collectives"] = job.progress.collectives.count();
  json["shapes"] = shapes_json(job.progress.collectives);
  return json;
}

}  // namespace

JobReport report_job(const JobTrace& job, const Names& names) {
  const std::map<Party, SenderCounts> senders = count_by_sender(job);
  JobReport report{.is_abridged = senders.size() > kMostSenders || job.epochs.size() > kMostEpochs};
  Json listed = Json::array();
  Json slowest;
  Duration longest{};
  for (const auto& [party, counts] : senders) {
    report.retransmits += counts.retransmits + counts.results_resent;
    report.forgiven += counts.forgiven;
    if (listed.size() < kMostSenders) listed.push_back(sender_json(party, counts, job, names));
    if (counts.time_last <= longest) continue;
    longest = counts.time_last;
    slowest = {{"rank", or_null(party.rank)},
               {"node", node_of(party, job, names)},
               {"seconds_last", to_seconds(longest)}};
  }
  Json json = outline(job, names);
  json["retransmits"] = report.retransmits;
  json["forgiven"] = report.forgiven;
  json["slowest"] = std::move(slowest);
  json["senders"] = std::move(listed);
  report.json = dump_ascii(json);
  return report;
}

}  // namespace weir::inspect
