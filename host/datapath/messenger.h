// A rank's messages to and from all its peers. A link to a peer is made when it is first needed.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "common/wire/control.h"
#include "host/datapath/peer_link.h"

namespace weir {

class Messenger {
 public:
  // One route for each rank.
  Messenger(const Plan& plan, Rank rank, std::vector<Route> peers, TransferTable& table,
            Ports& ports);

  void post(TransferId id, const Transfer& transfer, Time now);
  void allow(OpenTransfer& transfer, uint64_t bytes);
  void open_gates(uint64_t collectives_finished, Time now);

  // The peer has left the job, having told all that it had to.
  void retire(Rank peer);
  // From here on it touches no transfer's memory.
  void stop();

  void receive(RxPacket& packet, Time now);
  Time transmit(Time now);

  // Why a transfer cannot finish, if one cannot. `first_collective` is left for the caller.
  std::optional<Failure> trouble(Time now);
  std::optional<Rank> peer_cut_off() const;
  bool is_settled() const;

 private:
  PeerLink& link_to(Rank peer);
  void unlink(Rank peer);
  void begin(OpenTransfer& transfer, Time now);
  void note_mismatch(PeerLink& link);
  void check_deadlines(Time now);
  std::string describe(const Transfer& transfer) const;

  Plan plan_;
  Rank rank_;
  std::vector<Route> peers_;
  TransferTable& table_;
  Ports& ports_;
  std::vector<std::unique_ptr<PeerLink>> links_;  // by rank
  std::vector<bool> has_left_;
  Ranks linked_;  // in the order that they send
  std::deque<OpenTransfer*> gated_;
  unsigned streams_ = 0;
  Time next_timeout_ = kNever;
  std::optional<Failure> trouble_;
};

}  // namespace weir
