// Receives from any rank. For one thread at a time.
//
// Receivers drive messages, so such a receive must first find a sender. While one waits, every rank
// has a watch open (see host/call/matcher.h). An answer with the right tag turns it into an
// ordinary receive from that rank.
#pragma once

#include <list>
#include <set>

#include "host/client/agent_link.h"
#include "host/client/p2p_queue.h"

namespace weir {

class AnySource {
 public:
  // Posts an ordinary receive, which counts the countdown down when it has finished.
  using PostReceive = std::function<void(const Transfer&, Countdown)>;

  AnySource(AgentLink& agent, Rank rank, uint16_t ranks, PostReceive post_receive)
      : agent_(agent), rank_(rank), ranks_(ranks), post_receive_(std::move(post_receive)) {}

  // `source` may be null. It gets the sender's rank before the receive has finished.
  Countdown post(const Transfer& receive, int32_t* source);
  // Call it for every transfer that is posted.
  void note(const Transfer& transfer);

  // Returns whether there was work.
  bool advance(Time now);
  bool has_waiting() const { return !waiting_.empty(); }
  void abandon();

 private:
  struct Waiting {
    Transfer receive;
    int32_t* source = nullptr;
    Time deadline = kNever;
    std::shared_ptr<void> keep_alive;  // the caller's allocation, in case of weir_free
    Countdown countdown = std::make_shared<size_t>(1);
  };

  struct Watch {
    Countdown countdown;  // null unless one is open
    // The tags of receives that were posted after it. Those may take the send that it tells of.
    std::set<uint32_t> later_tags;
  };

  bool read_answer(Rank peer);
  bool find_sender(const Waiting& waiting);
  bool open_watches();
  std::optional<Failure> find_failure(Time now) const;
  uint8_t* answer_of(Rank peer) const { return answers_.data + peer * sizeof(uint64_t); }

  AgentLink& agent_;
  Rank rank_;
  uint16_t ranks_;
  PostReceive post_receive_;
  std::list<Waiting> waiting_;
  std::vector<Watch> watches_;  // by rank; empty until they are first needed
  SharedBytes answers_;
  // The ranks with a send that waits, by its tag. The first to say so is served first.
  std::multimap<uint32_t, Rank> senders_;
  bool has_failed_ = false;
};

}  // namespace weir
