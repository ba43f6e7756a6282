// One rank's dealings with the controller: joining, heartbeats, changes of plan, and leaving. When
// another switch takes over, or the controller has restarted, it joins there as it stands.
#pragma once

#include <optional>
#include <string>

#include "common/transport/rx_auth.h"
#include "host/datapath/assignment.h"
#include "host/datapath/root.h"

namespace weir {

// How a host reaches its controller, and what it has learnt from it. Shared by all its members.
struct Uplink {
  std::string host;
  std::string controller;       // "switch s0"
  std::string why_unreachable;  // a clause for error messages; empty if no cause is known
  Route route;
  uint16_t mtu = 0;
  Stages default_stages = Stages::kAuto;
  size_t switches = 0;
  size_t nodes = 0;
  const RxAuth* rx_auth = nullptr;
  std::map<TenantId, uint32_t> highest_epochs_seen;
};

class Membership {
 public:
  Membership(control::Join join, TenantId tenant, Token token, Uplink& uplink, Ports& ports);

  void receive(const Control& message);

  // A whole plan has come. The caller freezes the present epoch, and then accepts.
  bool has_new_offer() const { return has_new_offer_; }
  void accept(Position first_lacking);

  // Sends what is due, with a report from `root` if it has one, and returns the next deadline.
  Time transmit(Time now, const Root* root);

  // What its heartbeats say from now on, under a plan that may change.
  void set_activity(const control::Activity& activity);
  bool is_heartbeat_due(Time now) const { return now >= next_message_; }
  void hasten_heartbeat() { next_message_ = {}; }

  // Asks for news more often from here on.
  void prepare_to_leave() { is_in_a_hurry_ = true; }
  // The first call counts.
  void leave(const control::Leave& leave);

  // Data of a job's first epoch says as much as a Run that was lost.
  void note_data(Epoch epoch);

  // Ends it without a word to the controller.
  void give_up(const Failure& failure);

  TenantId tenant() const { return tenant_; }
  Token token() const { return token_; }
  const control::Join& request() const { return join_; }

  // The plan that it accepted last, or null.
  const Assignment* assignment() const { return accepted_ ? &*accepted_ : nullptr; }
  const std::optional<Failure>& failure() const { return failure_; }
  const Ranks& departed() const { return departed_; }
  bool has_started() const { return join_.has_started; }
  bool is_running() const { return is_running_; }  // that plan
  // The job has failed, and no collective will move again.
  bool is_halted() const { return failure_ && (is_halted_ || !is_running_); }
  bool is_leaving() const { return leave_.has_value(); }

  // Nothing more will be sent, and `failure` is set.
  bool is_over() const { return is_over_; }

 private:
  bool can_rejoin() const;
  void rejoin();
  void consider(const control::Offer& offer);
  bool is_usable(const Assignment& assignment) const;
  void send_acceptance();
  void take(const control::Run& run);
  void take(const control::End& end);
  void note(const Failure& failure);
  void send_heartbeat();
  void send(decltype(Control::body) body, size_t padded_bytes = 0);
  std::optional<Failure> judge_silence() const;
  std::string remedy_for_silence() const;

  control::Join join_;
  TenantId tenant_;
  Token token_;
  Uplink& uplink_;
  Ports& ports_;
  Ipv4 controller_;
  uint64_t foreign_frames_;  // those of other protocol versions, up to the controller's last word
  Assignment offered_;       // its roster comes a page at a time
  std::optional<Assignment> accepted_;
  Position first_lacking_;
  control::Activity activity_;
  std::optional<control::Leave> leave_;
  std::optional<Failure> failure_;
  Ranks departed_;
  bool has_new_offer_ = false;
  bool is_running_ = false;
  bool is_halted_ = false;
  bool is_confirmed_ = false;  // the controller's last word was Run or End
  bool is_stranger_ = false;   // it has rejoined, and heard neither since
  bool is_in_a_hurry_ = false;
  bool is_over_ = false;
  Duration unanswered_{};
  Time next_message_{};
};

}  // namespace weir
