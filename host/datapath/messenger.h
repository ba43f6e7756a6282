// A rank's point-to-point messages with other hosts. The main core owns it, and keeps the
// transfers and their deadlines. Each peer's link runs on the core of its lane.
#pragma once

#include <deque>
#include <vector>

#include "common/wire/control.h"
#include "host/datapath/link_group.h"

namespace weir {

class Messenger {
 public:
  // `peers` has a route for each rank. They send to this rank's `queue_pair`.
  Messenger(const Plan& plan, Rank rank, QueuePair queue_pair, std::vector<Route> peers,
            TransferTable& table, HostCores& cores);
  Messenger(const Messenger&) = delete;
  Messenger& operator=(const Messenger&) = delete;
  ~Messenger();

  void post(TransferId id, const Transfer& transfer, Time now);
  // The client has filled, or made room for, this many bytes of a streamed transfer.
  void allow(OpenTransfer& transfer, uint64_t bytes);
  // Begins the deferred transfers whose `after_collectives` has been reached.
  void begin_deferred(uint64_t collectives_finished, Time now);

  // The peer has left the job, and will send nothing more. Any open transfer with it fails.
  void retire(Rank peer);
  // After this call, no transfer's memory is touched.
  void stop();

  // These two are for the main core's own links.
  void receive(RxPacket& packet, Time now);
  Time transmit(Time now);
  bool is_idle() const { return groups_.front().is_settled(); }
  // Takes what the cores have finished. Returns whether they had any news.
  bool collect();

  // Why a transfer cannot finish, if one cannot. `first_collective` is left for the caller.
  std::optional<Failure> failure(Time now);
  std::optional<Rank> peer_cut_off(Duration limit) const;
  bool is_settled() const;

 private:
  void on_core_of(Rank peer, const auto& errand);
  void for_each_group(const auto& errand) const;
  void begin(OpenTransfer& transfer, Time now);
  void check_deadlines(Time now);

  Plan plan_;
  Rank rank_;
  std::vector<Route> peers_;
  TransferTable& table_;
  HostCores& cores_;
  std::deque<LinkGroup> groups_;  // by core
  std::vector<bool> has_left_;
  std::deque<OpenTransfer*> deferred_;  // waiting for their `after_collectives`
  Time next_timeout_ = kNever;
  std::optional<Failure> failure_;
};

}  // namespace weir
