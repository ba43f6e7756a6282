// One rank's dealings with the controller: joining, heartbeats, and leaving.
#pragma once

#include <optional>
#include <string>

#include "common/wire/control.h"

namespace weir {

// How a host reaches its controller, and what it has learnt from it. Shared by all its members.
struct Uplink {
  std::string host;
  std::string controller;
  Route route;
  uint16_t mtu = 0;
  uint32_t highest_epoch_seen = 0;
};

class Membership {
 public:
  Membership(control::Join join, Token token, Uplink& uplink, Ports& ports);

  void receive(const Control& message);

  // Sends what is due, and returns the next deadline.
  Time transmit(Time now);

  // The first call counts.
  void leave(const control::Leave& leave);

  // Data of the accepted epoch says as much as a Run that was lost.
  void note_running() { is_running_ = true; }

  Token token() const { return token_; }
  const control::Join& request() const { return join_; }
  const std::optional<control::Offer>& offer() const { return offer_; }
  const std::optional<Failure>& failure() const { return failure_; }
  bool is_running() const { return is_running_; }
  bool is_leaving() const { return leave_.has_value(); }

  // Nothing more will be sent, and `failure` is set.
  bool is_over() const { return is_over_; }

 private:
  void consider(const control::Offer& offer);
  void note(const Failure& failure);
  void give_up();

  control::Join join_;
  Token token_;
  Uplink& uplink_;
  Ports& ports_;
  std::optional<control::Offer> offer_;
  std::optional<control::Leave> leave_;
  std::optional<Failure> failure_;
  bool is_running_ = false;
  bool is_over_ = false;
  Duration unanswered_{};
  Time next_message_{};
};

}  // namespace weir
