// One rank of one job at its agent: takes collectives, and reports how far they have come.
// Once `failure` is set or `close` is called, it never touches the rank's memory again.
#pragma once

#include <deque>

#include "host/collective/leaf_lane.h"
#include "host/core/membership.h"

namespace weir {

class Member {
 public:
  Member(control::Join join, Token token, Time join_deadline, Uplink& uplink, Ports& ports);

  // For the rank.
  bool has_started() const { return membership_.is_running(); }
  bool can_post() const { return has_started() && !has_stopped_ && !collectives_.full(); }
  void post(const Collective& collective, Time now);
  void set_staged(uint64_t position) { collectives_.staged = position; }

  uint64_t completed() const { return static_cast<uint64_t>(collectives_.first().index()); }
  // How many leading bytes of the oldest open collective's result are written.
  uint64_t delivered_bytes() const;
  // If set, every collective that has not completed has failed.
  const Failure* failure() const;

  // The caller must not use the member after this.
  void close(Departure departure);

  // For the core.
  void receive(const Message& message, Time now);
  void receive(const Control& message) { membership_.receive(message); }
  Time transmit(Time now);
  const Membership& membership() const { return membership_; }
  bool can_be_forgotten() const { return is_closed_ && membership_.is_over(); }

 private:
  void open_lanes();
  void stop(Departure departure, CollectiveNumber late = {});
  void stop_if_doomed();
  void check_timeouts(Time now);

  Uplink& uplink_;
  Ports& ports_;
  Membership membership_;
  CollectiveQueue collectives_;
  std::deque<LeafLane> lanes_;
  Time next_timeout_;
  bool has_stopped_ = false;
  bool is_closed_ = false;
};

}  // namespace weir
