// Makes the calls of one communicator act in the order that they were posted, where their buffers
// overlap. For one thread at a time.
//
// A call that reads what an earlier one writes is held until that has finished. So is a collective
// that writes what an earlier collective uses. A message may wait for any act of its peer, so
// holding a writer for one, or holding one, could deadlock: two ranks that each send a buffer and
// then receive into it would wait for each other. Such a call writes to scratch memory, which is
// copied into place once the earlier calls have finished.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <tuple>
#include <vector>

#include "host/client/p2p_queue.h"
#include "host/client/pipeline.h"

namespace weir {

// What a call that has started must wait for.
struct Progress {
  uint64_t collectives = 0;
  Countdown transfers;
};

struct PostedCall {
  enum class State : uint8_t { kHeld, kStarted, kInScratch, kFinished };

  ConstBytes reads;
  Bytes writes;
  // Messages with one side, peer and tag start in order, as do all collectives, which have none.
  std::optional<std::tuple<Side, Rank, uint32_t>> channel;
  Time deadline = kNever;
  // Takes the place for the output.
  std::function<Progress(uint8_t*)> start;

  // The rest is the sequencer's.
  State state = State::kHeld;
  uint64_t number = 0;
  Progress progress;
  std::vector<uint8_t> scratch;
};

using Ticket = std::shared_ptr<PostedCall>;

bool overlap(ConstBytes one, ConstBytes other);

class Sequencer {
 public:
  explicit Sequencer(const Pipeline& pipeline) : pipeline_(pipeline) {}

  // If the call starts at once and that throws, it leaves no trace.
  Ticket post(PostedCall call);
  bool has_finished(const PostedCall& call) const;

  // Starts and finishes what it can, and returns whether there was any. Throws a StatusError if a
  // waiting call times out, and whatever starting one throws.
  bool advance(Time now);
  // Only finishes.
  bool drain();

  // Whether a call depends on further calls of `advance`.
  bool has_waiting() const { return !waiting_.empty(); }
  void abandon();

 private:
  // The ranges are repeated here, so that a search reads only this.
  struct Open {
    ConstBytes reads;
    ConstBytes writes;
    Ticket call;
  };

  // A call that did not start at once in its own buffers.
  struct Waiting {
    Ticket call;
    std::array<std::shared_ptr<void>, 2> buffers;
    Ticket blocker;  // nothing changes for the call until this one has finished
  };

  template <class Test>
  Ticket find_earlier(const PostedCall& call, Test test) const;
  Ticket blocker_of_start(const PostedCall& call) const;
  Ticket user_of_output(const PostedCall& call) const;
  bool follows_held(const PostedCall& call) const;
  void start(PostedCall& call) const;
  void check_deadline(const PostedCall& call, Time now) const;
  bool try_to_start(Waiting& waiting);
  bool try_to_finish(Waiting& waiting);
  bool has_run(const PostedCall& call) const;

  const Pipeline& pipeline_;
  uint64_t posted_ = 0;
  std::vector<Open> open_;  // in order, with some that have finished
  size_t next_sweep_ = 0;
  std::list<Waiting> waiting_;
};

}  // namespace weir
