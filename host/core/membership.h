// One rank's dealings with the controller: joining, heartbeats, and leaving.
#pragma once

#include <optional>
#include <string>

#include "common/wire/control.h"
#include "host/core/duties.h"

namespace weir {

// How a host reaches its controller, and what it has learnt from it. Shared by all its members.
struct Uplink {
  std::string host;
  std::string controller;  // "switch s0"
  Route route;
  uint16_t mtu = 0;
  uint32_t highest_epoch_seen = 0;
};

class Membership {
 public:
  Membership(control::Join join, Token token, Uplink& uplink, Ports& ports);

  void receive(const Control& message);

  // Sends what is due, with a report from `root` if it has one, and returns the next deadline.
  Time transmit(Time now, const Root* root);

  // Asks for news more often from here on.
  void prepare_to_leave() { is_in_a_hurry_ = true; }
  // The first call counts.
  void leave(const control::Leave& leave);

  // Data of the accepted epoch says as much as a Run that was lost.
  void note_running() { is_running_ = true; }

  Token token() const { return token_; }
  const control::Join& request() const { return join_; }

  // Null until a plan is accepted. It does not change once the job runs.
  const Assignment* assignment() const { return has_accepted_ ? &offered_ : nullptr; }
  const std::optional<Failure>& failure() const { return failure_; }
  const Ranks& departed() const { return departed_; }
  bool is_running() const { return is_running_; }
  bool is_leaving() const { return leave_.has_value(); }

  // Nothing more will be sent, and `failure` is set.
  bool is_over() const { return is_over_; }

 private:
  void consider(const control::Offer& offer);
  void accept();
  void note(const Failure& failure);
  void give_up();

  control::Join join_;
  Token token_;
  Uplink& uplink_;
  Ports& ports_;
  Assignment offered_;  // its roster comes a page at a time
  std::optional<control::Leave> leave_;
  std::optional<Failure> failure_;
  Ranks departed_;
  bool has_accepted_ = false;
  bool is_running_ = false;
  bool is_in_a_hurry_ = false;
  bool is_over_ = false;
  Duration unanswered_{};
  Time next_message_{};
};

}  // namespace weir
