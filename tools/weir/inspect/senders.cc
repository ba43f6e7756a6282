#include "tools/weir/inspect/senders.h"

namespace weir::inspect {
namespace {

using Seats = std::map<std::pair<Ipv4, QueuePair>, Rank>;

// Empty for a host with several.
std::map<Ipv4, std::optional<Rank>> only_ranks(const LaneTrace& lane) {
  std::map<Ipv4, std::optional<Rank>> ranks;
  for (const auto& [key, stream] : lane.streams()) {
    if (!lane.goes_up(key, stream)) continue;
    const std::optional<Rank> rank = sender_of(lane, key).rank;
    std::optional<Rank>& only = ranks.try_emplace(key.source, rank).first->second;
    if (only != rank) only.reset();
  }
  return ranks;
}

void add_lane(const LaneTrace& lane, const Seats& seats, std::map<Party, SenderCounts>& senders) {
  auto ranks = only_ranks(lane);
  for (const auto& [key, stream] : lane.streams()) {
    const Stream::Counts& counts = stream.counts();
    if (stream.role() == Stream::Role::kDown) {
      const auto seat = seats.find({key.destination, key.queue_pair});
      SenderCounts& child =
          senders[{seat != seats.end() ? seat->second : ranks[key.destination], key.destination}];
      child.received_bytes += counts.payload_bytes;
      child.results_resent += counts.retransmits;
      child.forgiven += counts.forgiven;
      child.ecn_marked += counts.ecn_marked;
    } else if (stream.role() == Stream::Role::kMessages || lane.goes_up(key, stream)) {
      const bool is_message = stream.role() == Stream::Role::kMessages;
      SenderCounts& sender =
          senders[is_message ? Party{key.sender, key.source} : sender_of(lane, key)];
      sender.sent_bytes += counts.payload_bytes;
      sender.retransmits += counts.retransmits;
      sender.ecn_marked += counts.ecn_marked;
      sender.time_last += counts.time_last;
    }
  }
}

}  // namespace

std::map<Party, SenderCounts> count_by_sender(const JobTrace& job) {
  std::map<Party, SenderCounts> senders;
  Seats seats;
  for (const auto& [rank, place] : job.places) {
    seats[{place.address, place.queue_pair}] = rank;
    senders.try_emplace(job.party_of(rank));
  }
  for (const auto& [number, epoch] : job.epochs) {
    for (const auto& [index, lane] : epoch.lanes) add_lane(lane, seats, senders);
  }
  // What never came is last for as long as it was awaited.
  for (const Wait& wait : job.waits) {
    if (wait.reason != Wait::Reason::kCall && wait.reason != Wait::Reason::kChunk) continue;
    for (const Party& party : wait.awaited) {
      if (party.address != Ipv4{}) senders[party].time_last += wait.lasted;
    }
  }
  return senders;
}

}  // namespace weir::inspect
