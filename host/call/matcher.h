// Matches a rank's sends to one peer with the receives that the peer has posted, in order for each
// tag. Blocks never match messages. For one thread at a time.
//
// It also answers the peer's watch, with the tag of a send that waits. A tag is told only once,
// until the next receive with that tag. Any receive ends an open watch with kNoTag. So the peer
// knows that an answer took account of no receive that it posted after the watch.
#pragma once

#include <map>
#include <set>

#include "host/call/transfer.h"

namespace weir {

// `Send` is a Transfer. `Receive` has a `tag` and a `signature`.
template <class Send, class Receive>
class Matcher {
 public:
  struct Match {
    Send& send;
    Receive receive;
  };
  struct Answer {
    Receive watch;
    uint64_t tag = kNoTag;
  };

  std::optional<Match> add(Send& send) {
    const Key key = key_of(send);
    if (auto receive = take_oldest(receives_, key)) return Match{send, *receive};
    sends_.emplace(key, &send);
    tell(key);
    return {};
  }

  std::optional<Match> add(const Receive& receive) {
    if (watch_) answer_ = {*std::exchange(watch_, {})};
    if (is_watch(receive.signature, receive.tag)) {
      watch_ = receive;
      for (auto send = sends_.begin(); watch_ && send != sends_.end();
           send = sends_.upper_bound(send->first))
        tell(send->first);
      return {};
    }
    const Key key = key_of(receive);
    told_.erase(key);
    if (const auto send = take_oldest(sends_, key)) return Match{**send, receive};
    receives_.emplace(key, receive);
    return {};
  }

  std::optional<Answer> take_answer() { return std::exchange(answer_, {}); }
  size_t unmatched_receives() const { return receives_.size(); }
  void drop_sends() { sends_.clear(); }

 private:
  using Key = std::pair<bool, uint32_t>;  // whether it is a block, and its tag

  static Key key_of(const auto& end) { return {end.signature.is_exchange(), end.tag}; }

  template <class T>
  static std::optional<T> take_oldest(std::multimap<Key, T>& entries, Key key) {
    const auto oldest = entries.lower_bound(key);
    if (oldest == entries.end() || oldest->first != key) return {};
    return entries.extract(oldest).mapped();
  }

  void tell(Key key) {
    if (watch_ && !key.first && told_.insert(key).second)
      answer_ = {*std::exchange(watch_, {}), key.second};
  }

  // Entries with one key keep their order.
  std::multimap<Key, Send*> sends_;
  std::multimap<Key, Receive> receives_;
  std::optional<Receive> watch_;
  std::optional<Answer> answer_;
  std::set<Key> told_;
};

}  // namespace weir
