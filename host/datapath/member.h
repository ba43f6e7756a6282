// One rank of one job at its agent: takes collectives and messages, and reports how far they have
// come. Once `failure` is set or `close` is called, it never touches the rank's memory again.
//
// Other ranks may still need a result that it holds, or word that their message has come. So
// after it stops it serves them until they do not, and only then leaves the job.
#pragma once

#include "common/aggregator/job_table.h"
#include "host/datapath/duties.h"
#include "host/datapath/membership.h"
#include "host/datapath/traffic.h"

namespace weir {

// What the members of one host share.
struct HostState {
  Network network;
  Uplink uplink;
  Cores cores;
  std::deque<SideLeaves> side_leaves;
  Pool pool;
  JobTable stages;
  Traffic traffic;
};

class Member {
 public:
  Member(control::Join join, TenantId tenant, Token token, uint32_t weight, Time join_deadline,
         HostState& host);

  // For the rank.
  bool has_started() const { return membership_.has_started(); }
  bool is_active() const { return duties_ && !leave_; }
  bool can_post() const { return is_active() && !collectives_.full(); }
  const Plan& plan() const { return membership_.assignment()->plan; }
  // The same on all ranks, whichever plan they have.
  Epoch first_epoch() const { return membership_.assignment()->origin; }
  // Whether reproducible mode adds each host's ranks first. It is the same in all of the job's
  // plans.
  bool adds_by_host() const { return adds_by_host_; }
  void post(Collective collective, Time now);
  void set_staged(uint64_t position) { collectives_.staged = position; }

  uint64_t completed() const { return static_cast<uint64_t>(collectives_.first().index()); }
  // How far the oldest open collective's results are written, as an offset in its staging.
  uint64_t delivered_bytes() const { return duties_ ? duties_->delivered_bytes() : 0; }

  // Any time that it `is_active`.
  void post(TransferId id, const Transfer& transfer, Time now);
  // For a streamed one: allows it this many bytes, and returns how many the receiver has.
  uint64_t stream(TransferId id, uint64_t allowed_bytes);
  std::optional<TransferId> take_finished() { return transfers_.take_finished(); }

  // If set, every collective and transfer that has not finished has failed.
  const Failure* failure() const;

  // The caller must not use the member after this.
  void close(Departure departure);

  // For the core.
  void refuse(std::string reason) { membership_.give_up({Cause::kRefused, 0, std::move(reason)}); }
  void receive(Duty duty, RxPacket& packet, Time now);
  void receive(const Control& message);
  Time transmit(Time now);
  const Membership& membership() const { return membership_; }
  bool can_be_forgotten() const { return is_closed_ && membership_.is_over(); }

 private:
  Duties& duties();
  Root* root() { return duties_ ? duties_->root() : nullptr; }
  void accept_offer();
  void take_up_duties();
  void begin_epoch(const Assignment& assignment);
  void retire_finished();
  bool collect();
  void give_up(const Failure& failure);
  Time work(Time now);
  control::Activity take_activity();
  void look_for_trouble(Time now);
  void check_messages(Time now);
  bool has_reached(const Failure& failure) const;
  void check_timeouts(Time now);
  void check_peers(Time now);
  void fail(Failure failure);
  void stop(Departure departure, CollectiveNumber late = {});
  void leave_if_settled();

  HostState& host_;
  uint32_t weight_;
  Membership membership_;
  CollectiveQueue collectives_;
  TransferTable transfers_;
  std::unique_ptr<Duties> duties_;
  Epoch begun_;  // the latest epoch that the duties have been given
  Time next_timeout_;
  Time next_peer_check_{};
  Time idle_until_{};
  std::optional<control::Leave> leave_;  // set when it stops
  std::optional<Failure> own_failure_;
  bool adds_by_host_ = false;
  bool lacks_room_ = false;  // it is a root of the latest plan, and its pool is full
  bool needs_order_ = false;
  bool has_posted_ = false;  // since the last heartbeat
  bool is_closed_ = false;
};

}  // namespace weir
