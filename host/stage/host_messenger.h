// A rank's messages with the ranks of its own host, itself included. For one thread at a time.
//
// As in the network, receivers drive them. A receiver posts a note that it is ready. The sender
// matches that with a send, and posts the pieces: in the notes' cells or, if it can lend its
// buffer, as places to copy from. A send ends once the receiver has taken its last note.
#pragma once

#include <deque>
#include <map>

#include "host/call/matcher.h"
#include "host/stage/segment.h"
#include "host/stage/stage_driver.h"

namespace weir {

class HostMessenger {
 public:
  // The setup and the driver must outlive it. A lone rank's segment needs no memory.
  HostMessenger(const HostSetup& setup, const HostSegment& segment, Rank rank, StageDriver& driver)
      : setup_(setup),
        segment_(segment),
        rank_(rank),
        place_(setup.place_of(rank)),
        driver_(driver) {}

  bool reaches(Rank peer) const { return setup_.is_local(peer); }
  // `loan` is where the data is in this rank's shared heap, if it is there.
  void post(TransferId id, const Transfer& transfer, std::optional<RegionOffset> loan, Time now);

  // Returns whether it published or finished anything.
  bool advance(uint64_t collectives_finished, Time now);
  // Only finishes the sends that have been received.
  void drain();
  std::optional<TransferId> take_finished();

  bool has_duties() const { return open_.size() > watches_; }
  Time deadline() const { return next_timeout_; }

 private:
  struct Open : Transfer {
    TransferId id{};
    std::optional<RegionOffset> loan;
    Time deadline = kNever;  // set when it begins
    uint64_t moved_bytes = 0;
    bool is_announced = false;  // of a receive
    uint32_t receive = 0;       // of a send: the receiver's id for it
    uint64_t last_note = 0;     // of a send that is all posted
  };

  struct PostedReceive {
    uint32_t id = 0;
    uint32_t tag = 0;
    Signature signature;
  };
  using Matches = Matcher<Open, PostedReceive>;

  struct Link {
    size_t place = 0;
    size_t open = 0;
    uint64_t put = 0;
    uint64_t taken = 0;
    Matches matcher;
    std::deque<Open*> unannounced_receives;
    std::deque<Open*> sending;
    std::deque<Open*> unconfirmed;
  };

  static Note ready_note(const Open& receive);
  void begin(Open& transfer, Time now);
  void take_ready(Link& link, const Note& ready);
  void start(Link& link, const std::optional<Matches::Match>& match);
  void serve(Rank peer, Link& link);
  void take_notes(Rank peer, Link& link);
  bool take_piece(Rank peer, Link& link, const Note& piece);
  void put_notes(Link& link);
  Note next_piece(Link& link);
  Note note_of(const Link& link, const Matches::Answer& answer);
  void confirm(Link& link);
  void finish(Link& link, const Open& transfer);
  void publish_oldest_block();
  void check_deadlines(Time now);
  void fail(Failure failure);

  const HostSetup& setup_;
  HostSegment segment_;
  Rank rank_;
  size_t place_;
  StageDriver& driver_;
  std::map<TransferId, Open> open_;
  size_t watches_ = 0;  // among those
  std::map<Rank, Link> links_;
  std::deque<Open*> deferred_;              // waiting for their `after_collectives`
  std::map<uint64_t, size_t> open_blocks_;  // how many there are, by `after_collectives`
  std::deque<TransferId> finished_;
  uint64_t steps_ = 0;  // counts the notes put and taken, and the transfers finished
  Time next_timeout_ = kNever;
  std::optional<Cause> failure_;  // of the latest alarm
};

}  // namespace weir
