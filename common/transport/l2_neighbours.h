// The ARP table of one link, and the schedule of its requests.
//
// Each queue has its own copy of the table, which only its core touches, so there is no lock.
// `poll_requests` merges the copies, by errands to those cores.
#pragma once

#include <span>

#include "common/base/time.h"
#include "common/transport/l2_segment.h"
#include "common/wire/workers.h"

namespace weir {

// An ARP request. One for the sender's own address is a gratuitous ARP (RFC 5227).
struct ArpRequest {
  Ipv4 target{};
  std::optional<Mac> to;  // broadcast if empty
};

class Neighbours {
 public:
  Neighbours(const Segment& segment, size_t queues);

  // Looks up the next hop's MAC, and marks it as in use so that it is resolved or refreshed.
  const std::optional<Mac>& mac_for(size_t queue, const Station& station) {
    QueueEntry& entry = tables_[queue][station.next_hop];
    entry.is_wanted = true;
    return entry.mac;
  }
  void learn(size_t queue, const Station& station, const Mac& mac);

  // Call this when the link comes up. Schedules gratuitous ARPs and the first requests.
  void on_link_up();

  // Fills `questions` with as many of the due requests as fit, and returns their number.
  size_t poll_requests(Time now, std::span<ArpRequest> questions, Workers* workers = nullptr);

  // A warning that names the stations in use that do not answer ARP. Empty if there are none.
  const std::string& complaint() const { return complaint_; }

 private:
  struct QueueEntry {
    std::optional<Mac> mac;
    bool is_updated = false;
    bool is_wanted = false;
  };
  struct ArpState {
    Time next{};
    unsigned unanswered = 0;
    bool is_wanted = false;
    std::optional<Mac> mac;
  };

  void merge_tables(Time now, Workers* workers);
  bool take_news(std::span<QueueEntry> table, Time now);
  ArpRequest make_request(size_t station, Time now);
  void update_complaint();

  const Segment& segment_;
  std::vector<std::vector<QueueEntry>> tables_;
  std::vector<ArpState> arp_states_;
  size_t next_station_ = 0;  // where the round-robin resumes, so that no station is starved
  unsigned announcements_left_ = 0;
  Time next_announcement_{};
  bool is_complaint_stale_ = false;
  std::string complaint_;
};

}  // namespace weir
