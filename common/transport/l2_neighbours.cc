#include "common/transport/l2_neighbours.h"

#include <fmt/format.h>

namespace weir {
namespace {

constexpr Duration kArpRetryInterval = std::chrono::milliseconds(200);
constexpr Duration kRefreshInterval = std::chrono::seconds(5);
constexpr Duration kAnnouncementInterval = std::chrono::seconds(1);
constexpr unsigned kAnnouncements = 3;
constexpr unsigned kRequestsBeforeWarning = 5;
// This many stations are resolved in advance, so that their first frames are not dropped. Resolving
// all of them would flood a large network.
constexpr size_t kPreresolvedStations = 32;
constexpr size_t kMaxNamed = 3;

}  // namespace

Neighbours::Neighbours(const Segment& segment, size_t queues)
    : segment_(segment),
      tables_(queues, std::vector<QueueEntry>(segment.stations().size())),
      arp_states_(segment.stations().size()) {}

void Neighbours::learn(size_t queue, const Station& station, const Mac& mac) {
  QueueEntry& entry = tables_[queue][static_cast<size_t>(&station - segment_.stations().data())];
  entry.mac = mac;
  entry.is_updated = true;
}

void Neighbours::on_link_up() {
  if (arp_states_.empty()) return;
  announcements_left_ = kAnnouncements;
  next_announcement_ = {};
  for (ArpState& arp : arp_states_) arp.next = {};
  for (size_t index = 0; index < std::min(arp_states_.size(), kPreresolvedStations); ++index) {
    const Station& station = segment_.stations()[index];
    if (&station != &segment_.self()) arp_states_[station.next_hop].is_wanted = true;
  }
}

size_t Neighbours::poll_requests(Time now, std::span<ArpRequest> questions, Workers* workers) {
  merge_tables(now, workers);
  size_t count = 0;
  if (announcements_left_ > 0 && now >= next_announcement_ && !questions.empty()) {
    questions[count++] = {segment_.self().address.ip};
    --announcements_left_;
    next_announcement_ = now + kAnnouncementInterval;
  }
  const size_t first = next_station_;
  for (size_t step = 0; step < arp_states_.size(); ++step) {
    const size_t station = (first + step) % arp_states_.size();
    const ArpState& arp = arp_states_[station];
    if (!arp.is_wanted || now < arp.next || count == questions.size()) continue;
    questions[count++] = make_request(station, now);
    next_station_ = station + 1;
  }
  if (std::exchange(is_complaint_stale_, false)) update_complaint();
  return count;
}

void Neighbours::merge_tables(Time now, Workers* workers) {
  bool has_learned = false;
  for (size_t queue = 0; queue < tables_.size(); ++queue)
    run_errand_on_owner(workers, queue, [&] { has_learned |= take_news(tables_[queue], now); });
  for (size_t queue = 0; has_learned && queue < tables_.size(); ++queue) {
    run_errand_on_owner(workers, queue, [&] {
      for (size_t station = 0; station < arp_states_.size(); ++station) {
        QueueEntry& entry = tables_[queue][station];
        if (!entry.is_updated) entry.mac = arp_states_[station].mac;
      }
    });
  }
}

// Returns whether the table's queue has learned a MAC.
bool Neighbours::take_news(std::span<QueueEntry> table, Time now) {
  bool has_learned = false;
  for (size_t station = 0; station < table.size(); ++station) {
    QueueEntry& entry = table[station];
    ArpState& arp = arp_states_[station];
    arp.is_wanted |= std::exchange(entry.is_wanted, false);
    if (!std::exchange(entry.is_updated, false)) continue;
    is_complaint_stale_ |= arp.unanswered >= kRequestsBeforeWarning;
    arp = {.next = now + kRefreshInterval, .mac = entry.mac};
    has_learned = true;
  }
  return has_learned;
}

// A refresh is unicast to the known MAC. Retries are broadcast, in case the MAC has changed.
ArpRequest Neighbours::make_request(size_t station, Time now) {
  ArpState& arp = arp_states_[station];
  const ArpRequest question{segment_.stations()[station].address.ip,
                            arp.unanswered == 0 ? arp.mac : std::nullopt};
  arp.is_wanted = false;
  arp.next = now + kArpRetryInterval;
  is_complaint_stale_ |= ++arp.unanswered == kRequestsBeforeWarning;
  return question;
}

void Neighbours::update_complaint() {
  std::vector<std::string> names;
  size_t silent = 0;
  for (size_t index = 0; index < arp_states_.size(); ++index) {
    if (arp_states_[index].unanswered < kRequestsBeforeWarning || ++silent > kMaxNamed) continue;
    const Station& station = segment_.stations()[index];
    names.push_back(fmt::format("{} ({})", station.title, to_string(station.address.ip)));
  }
  if (silent > kMaxNamed) names.push_back(fmt::format("{} more", silent - kMaxNamed));
  complaint_.clear();
  if (silent == 0) return;
  complaint_ = fmt::format("no answer to ARP from {}; check that it runs, and `vlan` and `gateway`",
                           fmt::join(names, ", "));
}

}  // namespace weir
