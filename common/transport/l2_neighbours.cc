#include "common/transport/l2_neighbours.h"

#include <fmt/format.h>

namespace weir {
namespace {

constexpr Duration kRetryInterval = std::chrono::milliseconds(200);
constexpr Duration kRefreshInterval = std::chrono::seconds(5);
constexpr Duration kAnnouncementInterval = std::chrono::seconds(1);
constexpr unsigned kAnnouncements = 3;
constexpr unsigned kQuestionsBeforeComplaint = 5;
// This many stations are resolved in advance, so that their first frames are not dropped. Resolving
// all of them would flood a large network.
constexpr size_t kGreetedStations = 32;
constexpr size_t kMostNamed = 3;

}  // namespace

Neighbours::Neighbours(const Segment& segment, size_t queues)
    : segment_(segment),
      copies_(queues, std::vector<Copy>(segment.stations().size())),
      inquiries_(segment.stations().size()) {}

void Neighbours::learn(size_t queue, const Station& station, const Mac& mac) {
  Copy& copy = copies_[queue][static_cast<size_t>(&station - segment_.stations().data())];
  copy.mac = mac;
  copy.is_news = true;
}

void Neighbours::greet() {
  if (inquiries_.empty()) return;
  announcements_left_ = kAnnouncements;
  next_announcement_ = {};
  for (Inquiry& inquiry : inquiries_) inquiry.next = {};
  for (size_t place = 0; place < std::min(inquiries_.size(), kGreetedStations); ++place) {
    const Station& station = segment_.stations()[place];
    if (&station != &segment_.self()) inquiries_[station.next_hop].is_wanted = true;
  }
}

size_t Neighbours::tend(Time now, std::span<Question> questions) {
  size_t count = 0;
  if (announcements_left_ > 0 && now >= next_announcement_ && !questions.empty()) {
    questions[count++] = {segment_.self().address.ip};
    --announcements_left_;
    next_announcement_ = now + kAnnouncementInterval;
  }
  const size_t first = turn_;
  for (size_t step = 0; step < inquiries_.size(); ++step) {
    const size_t station = (first + step) % inquiries_.size();
    pool_copies(station, now);
    const Inquiry& inquiry = inquiries_[station];
    if (!inquiry.is_wanted || now < inquiry.next || count == questions.size()) continue;
    questions[count++] = ask(station, now);
    turn_ = station + 1;
  }
  if (std::exchange(is_complaint_stale_, false)) complain();
  return count;
}

void Neighbours::pool_copies(size_t station, Time now) {
  Inquiry& inquiry = inquiries_[station];
  std::optional<Mac> news;
  for (auto& copies : copies_) {
    Copy& copy = copies[station];
    // Write only on a change, so that the entry stays in the cache of its queue's core.
    if (copy.is_wanted) inquiry.is_wanted = std::exchange(copy.is_wanted, false);
    if (copy.is_news) news = copy.mac;
  }
  if (!news) return;
  for (auto& copies : copies_) copies[station] = {.mac = news};
  is_complaint_stale_ |= inquiry.unanswered >= kQuestionsBeforeComplaint;
  inquiry = {.next = now + kRefreshInterval};
}

// A refresh is unicast to the known MAC. Retries are broadcast, in case the MAC has changed.
Question Neighbours::ask(size_t station, Time now) {
  Inquiry& inquiry = inquiries_[station];
  const Question question{segment_.stations()[station].address.ip,
                          inquiry.unanswered == 0 ? copies_[0][station].mac : std::nullopt};
  inquiry.is_wanted = false;
  inquiry.next = now + kRetryInterval;
  is_complaint_stale_ |= ++inquiry.unanswered == kQuestionsBeforeComplaint;
  return question;
}

void Neighbours::complain() {
  std::vector<std::string> names;
  size_t silent = 0;
  for (size_t place = 0; place < inquiries_.size(); ++place) {
    if (inquiries_[place].unanswered < kQuestionsBeforeComplaint || ++silent > kMostNamed) continue;
    const Station& station = segment_.stations()[place];
    names.push_back(fmt::format("{} ({})", station.title, to_string(station.address.ip)));
  }
  if (silent > kMostNamed) names.push_back(fmt::format("{} more", silent - kMostNamed));
  complaint_.clear();
  if (silent == 0) return;
  complaint_ = fmt::format("no answer to ARP from {}; check that it runs, and `vlan` and `gateway`",
                           fmt::join(names, ", "));
}

}  // namespace weir
