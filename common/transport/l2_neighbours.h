// The MACs that ARP has found on one link, and when to ask for them.
//
// Each queue has its own copy, which only its core touches, so there is no lock. `tend` pools what
// the copies have learnt; the other cores must be halted for it.
#pragma once

#include <span>

#include "common/base/time.h"
#include "common/transport/l2_segment.h"

namespace weir {

// A question for the asker's own address is an announcement (RFC 5227).
struct Question {
  Ipv4 target{};
  std::optional<Mac> to;  // or else to all
};

class Neighbours {
 public:
  Neighbours(const Segment& segment, size_t queues);

  // Notes that the station is wanted, so that its MAC is sought or kept fresh.
  const std::optional<Mac>& mac_for(size_t queue, const Station& station) {
    Copy& copy = copies_[queue][station.next_hop];
    copy.is_wanted = true;
    return copy.mac;
  }
  void learn(size_t queue, const Station& station, const Mac& mac);

  // The link has come up, perhaps in another place or with another MAC.
  void greet();

  // Fills `questions` with some of those that are due, and returns their number.
  size_t tend(Time now, std::span<Question> questions);

  // Names the stations that are wanted and do not answer. Empty if there are none.
  const std::string& complaint() const { return complaint_; }

 private:
  struct Copy {
    std::optional<Mac> mac;
    bool is_news = false;
    bool is_wanted = false;
  };
  struct Inquiry {
    Time next{};
    unsigned unanswered = 0;
    bool is_wanted = false;
  };

  void pool_copies(size_t station, Time now);
  Question ask(size_t station, Time now);
  void complain();

  const Segment& segment_;
  std::vector<std::vector<Copy>> copies_;
  std::vector<Inquiry> inquiries_;
  size_t turn_ = 0;  // the first station to be asked for next, so that none is starved
  unsigned announcements_left_ = 0;
  Time next_announcement_{};
  bool is_complaint_stale_ = false;
  std::string complaint_;
};

}  // namespace weir
