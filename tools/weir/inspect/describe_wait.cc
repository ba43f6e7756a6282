// A wait as a sentence.
#include <fmt/format.h>

#include "tools/weir/inspect/job_report.h"

namespace weir::inspect {
namespace {

constexpr size_t kMostNodesNamed = 4;

std::string list_nodes(const std::set<std::string>& nodes) {
  return nodes.size() > kMostNodesNamed ? fmt::format("{} nodes", nodes.size())
                                        : fmt::to_string(fmt::join(nodes, ", "));
}

std::string describe_parties(const std::set<Party>& parties, bool names_hosts, const JobTrace& job,
                             const Names& names) {
  Ranks ranks;
  std::set<std::string> hosts;
  std::set<std::string> aggregators;
  for (const Party& party : parties) {
    if (party.rank && (ranks.empty() || ranks.back() != *party.rank)) ranks.push_back(*party.rank);
    if (party.address != Ipv4{})
      (party.rank ? hosts : aggregators).insert(node_of(party, job, names));
  }
  if (ranks.empty()) return aggregators.empty() ? "the job" : list_nodes(aggregators);
  std::string text = describe_ranks(ranks);
  if (names_hosts && !hosts.empty()) text += fmt::format(" ({})", list_nodes(hosts));
  return aggregators.empty() ? text : fmt::format("{} and {}", text, list_nodes(aggregators));
}

std::string describe_chunk(const Wait& wait) {
  if (wait.chunk) return fmt::format("chunk {} of collective {}", *wait.chunk, *wait.collective);
  return fmt::format("a chunk of collective {} (number {} on lane {})", *wait.collective,
                     *wait.lane_chunk, *wait.lane);
}

std::string describe_need(const Wait& wait, const std::string& awaited) {
  switch (wait.reason) {
    case Wait::Reason::kJoin:
      return fmt::format("{} to join", awaited);
    case Wait::Reason::kStart:
      return fmt::format("{} to start the job", awaited);
    case Wait::Reason::kCall:
      return fmt::format("{} to call collective {}", awaited, *wait.collective);
    case Wait::Reason::kChunk:
      return fmt::format("{} from {}", describe_chunk(wait), awaited);
    case Wait::Reason::kResult:
      return fmt::format("the result of {} from {}", describe_chunk(wait), awaited);
    case Wait::Reason::kCredit:
      break;
  }
  return fmt::format("credit for {}, held up by {}", describe_chunk(wait), awaited);
}

}  // namespace

std::string node_of(const Party& party, const JobTrace& job, const Names& names) {
  const auto is_there = [&](const auto& entry) {
    return entry.second.address == party.address && !entry.second.host.empty();
  };
  auto place =
      party.rank ? job.places.find(*party.rank) : std::ranges::find_if(job.places, is_there);
  return place != job.places.end() && is_there(*place) ? place->second.host
                                                       : names.of(party.address);
}

std::string describe(const Wait& wait, const JobTrace& job, const Names& names) {
  return fmt::format("{} {} for {}", describe_parties(wait.waiting, false, job, names),
                     wait.waiting.size() > 1 ? "wait" : "waits",
                     describe_need(wait, describe_parties(wait.awaited, true, job, names)));
}

}  // namespace weir::inspect
