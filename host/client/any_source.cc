#include "host/client/any_source.h"

#include "common/os/clock.h"

namespace weir {

Countdown AnySource::post(const Transfer& receive, int32_t* source) {
  if (watches_.empty()) {
    answers_ = agent_.allocate(ranks_ * sizeof(uint64_t));
    watches_.resize(ranks_);
  }
  waiting_.push_back({receive, source, saturating_add(monotonic_now(), receive.timeout),
                      SharedHeap::instance().find({receive.data, receive.signature.bytes()})});
  return waiting_.back().countdown;
}

void AnySource::note(const Transfer& transfer) {
  if (watches_.empty() || transfer.is_send() || transfer.signature.is_exchange()) return;
  read_answer(transfer.peer);
  if (Watch& watch = watches_[transfer.peer]; watch.countdown)
    watch.later_tags.insert(transfer.tag);
  const auto [first, end] = senders_.equal_range(transfer.tag);
  const auto sender =
      std::find_if(first, end, [&](const auto& entry) { return entry.second == transfer.peer; });
  if (sender != end) senders_.erase(sender);
}

bool AnySource::advance(Time now) {
  if (waiting_.empty()) return false;
  bool worked = false;
  for (Rank peer = 0; peer < ranks_; ++peer) worked |= read_answer(peer);
  worked |= waiting_.remove_if([&](const Waiting& waiting) { return find_sender(waiting); }) > 0;
  if (waiting_.empty()) return true;
  worked |= open_watches();
  if (auto failure = has_failed_ || worked ? std::nullopt : find_failure(now)) {
    has_failed_ = true;
    agent_.raise({Alarm::kMessage, std::move(*failure)});
  }
  return worked;
}

bool AnySource::read_answer(Rank peer) {
  Watch& watch = watches_[peer];
  if (!watch.countdown || *watch.countdown > 0) return false;
  const auto answer = load<uint64_t>(answer_of(peer));
  const auto tag = static_cast<uint32_t>(answer);
  if (answer != kNoTag && !watch.later_tags.contains(tag)) senders_.emplace(tag, peer);
  watch = {};
  return true;
}

bool AnySource::find_sender(const Waiting& waiting) {
  const auto sender = senders_.lower_bound(waiting.receive.tag);
  if (sender == senders_.end() || sender->first != waiting.receive.tag) return false;
  Transfer receive = waiting.receive;
  receive.peer = sender->second;
  if (waiting.source != nullptr) *waiting.source = receive.peer;
  post_receive_(receive, waiting.countdown);
  return true;
}

bool AnySource::open_watches() {
  bool has_opened = false;
  for (Rank peer = 0; peer < ranks_; ++peer) {
    if (watches_[peer].countdown || agent_.channel().has_left(peer)) continue;
    watches_[peer].countdown = std::make_shared<size_t>(1);
    post_receive_({.side = Side::kReceive,
                   .peer = peer,
                   .tag = kWatchTag,
                   .signature = kWatchSignature,
                   .data = answer_of(peer),
                   .timeout = Duration::max()},
                  watches_[peer].countdown);
    has_opened = true;
  }
  return has_opened;
}

std::optional<Failure> AnySource::find_failure(Time now) const {
  const Waiting& oldest = *std::ranges::min_element(waiting_, {}, &Waiting::deadline);
  const Ranks gone =
      ranks_where(ranks_, [&](Rank rank) { return agent_.channel().has_left(rank); });
  const auto text = [&](std::string_view what) {
    return fmt::format("rank {} {} a message with tag {} from any rank", rank_, what,
                       oldest.receive.tag);
  };
  if (now >= oldest.deadline) return Failure{Cause::kTimeout, 0, text("timed out waiting for")};
  if (gone.empty() || gone.size() + 1 < ranks_) return {};
  return Failure{Cause::kPeerLeft, 0, text("is the last in the job, and waits for"), gone};
}

void AnySource::abandon() {
  waiting_.clear();
  watches_.clear();
  answers_ = {};
}

}  // namespace weir
