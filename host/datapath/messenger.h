// A rank's point-to-point messages with all its peers. A PeerLink is made when it is first needed.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "common/wire/control.h"
#include "host/datapath/peer_link.h"

namespace weir {

class Messenger {
 public:
  // `peers` has a route for each rank.
  Messenger(const Plan& plan, Rank rank, std::vector<Route> peers, TransferTable& table,
            Ports& ports);

  void post(TransferId id, const Transfer& transfer, Time now);
  // The client has filled, or made room for, this many bytes of a streamed transfer.
  void allow(OpenTransfer& transfer, uint64_t bytes);
  // Begins the deferred transfers whose `after_collectives` has been reached.
  void begin_deferred(uint64_t collectives_finished, Time now);

  // The peer has left the job, and will send nothing more. Any open transfer with it fails.
  void retire(Rank peer);
  // After this call, no transfer's memory is touched.
  void stop();

  void receive(RxPacket& packet, Time now);
  Time transmit(Time now);

  // Why a transfer cannot finish, if one cannot. `first_collective` is left for the caller.
  std::optional<Failure> failure(Time now);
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
  Ranks linked_;                        // the peers that have a link, in round-robin order
  std::deque<OpenTransfer*> deferred_;  // waiting for their `after_collectives`
  unsigned streams_ = 0;
  Time next_timeout_ = kNever;
  std::optional<Failure> failure_;
};

}  // namespace weir
