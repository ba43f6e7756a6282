// One rank's side of the control protocol: joining, heartbeats, changes of plan, and leaving. When
// another switch takes over as controller, or the controller restarts, the rank joins again and
// says how far it has come. After a failure it stands by, in case the rank shrinks the job. The
// main core owns it.
#pragma once

#include <optional>
#include <string>

#include "common/transport/rx_auth.h"
#include "host/datapath/assignment.h"

namespace weir {

// A host's path to the controller, and what it has learnt from it. All its ranks share one.
struct Uplink {
  std::string host;
  std::string controller;       // "switch s0"
  std::string why_unreachable;  // a clause for error messages; empty if no cause is known
  Route route;
  uint16_t mtu = 0;
  size_t switches = 0;
  size_t nodes = 0;
  Duration liveness = kDefaultLiveness;
  const RxAuth* rx_auth = nullptr;
  std::map<TenantId, uint32_t> highest_epochs_seen;
  Time heartbeats_paced_until{};
};

class Membership {
 public:
  Membership(control::Join join, TenantId tenant, Token token, Uplink& uplink, Ports& ports);

  // True if a whole new plan has come. The caller must then freeze the present epoch and `accept`.
  [[nodiscard]] bool receive(const Control& message);
  void accept(Position first_lacking);

  // Sends what is due, with a heartbeat the `report` too, and returns the next deadline.
  // A rank that `is_stopping` asks for news more often.
  Time transmit(Time now, const std::optional<control::Report>& report = {},
                bool is_stopping = false);

  // What its heartbeats say from now on, under a plan that may change.
  void set_activity(const control::Activity& activity);
  bool is_heartbeat_due(Time now) const { return now >= next_message_; }
  void hasten_heartbeat() { next_message_ = {}; }

  // Only the first call counts.
  void leave(const control::Leave& leave);
  // For a rank that has left and stands by. The vote is repeated until its round has a verdict.
  void vote(control::Vote vote);
  void stop_standing_by();

  // A data frame of the job's first epoch proves that the job runs, even if the Run was lost.
  void note_data(Epoch epoch);

  // Ends the membership without telling the controller.
  void give_up(const Failure& failure);

  TenantId tenant() const { return tenant_; }
  Token token() const { return token_; }
  const control::Join& request() const { return join_; }

  // The plan that it accepted last, or null.
  const Assignment* assignment() const { return accepted_ ? &*accepted_ : nullptr; }
  const std::optional<Failure>& failure() const { return failure_; }
  const Ranks& departed() const { return departed_; }
  bool has_started() const { return join_.has_started; }
  bool is_running() const { return is_running_; }  // under `assignment`
  // The job has failed, and no collective will move again.
  bool is_halted() const { return failure_ && (is_halted_ || !is_running_); }

  const control::Survivors& survivors() const { return survivors_; }
  // The job needs nothing more from the rank, and `failure` is set.
  bool has_left() const { return is_over() || is_leave_answered_; }
  // Nothing more will be sent, and `failure` is set.
  bool is_over() const { return state_ == State::kOver; }

 private:
  // Where the rank stands with the controller, which decides what its heartbeats are.
  enum class State : uint8_t {
    kJoining,    // sends Join until the controller answers with Run or End
    kRejoining,  // the same, to a controller that may not know the job; it relays any failure too
    kRejoiningSlowly,  // the same without haste, since data shows that the job already runs
    kJoined,           // sends Alive or Activity
    kOver,
  };
  enum class Event : uint8_t {
    kAskedToWait,  // by a Wait or an Offer
    kConfirmed,    // by a Run or an End
    kSawData,
    kLostController,  // it has changed, or has forgotten the job
    kEnded,
  };

  // The only place where `state_` changes.
  void transition(Event event);
  bool is_rejoining() const {
    return state_ == State::kRejoining || state_ == State::kRejoiningSlowly;
  }
  bool awaits_answer() const { return state_ == State::kJoining || state_ == State::kRejoining; }
  bool can_rejoin() const;
  void rejoin();
  bool consider(const control::Offer& offer);
  bool is_usable(const Assignment& assignment) const;
  void send_acceptance();
  void take(const control::Run& run);
  void take(const control::End& end);
  void take(const control::Gone& gone);
  void take(const control::Survivors& survivors);
  bool is_voting() const { return vote_.round > survivors_.latest.round; }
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
  uint64_t foreign_frames_;  // the count of wrong-version frames when the controller last spoke
  Assignment offered_;       // its roster comes over several Offers
  std::optional<Assignment> accepted_;
  Position first_lacking_;
  control::Activity activity_;
  std::optional<control::Leave> leave_;
  std::optional<Failure> failure_;
  Ranks departed_;
  control::Vote vote_;
  control::Survivors survivors_;
  State state_ = State::kJoining;
  bool is_running_ = false;
  bool is_halted_ = false;
  bool is_leave_answered_ = false;  // and the rank stands by
  Duration unanswered_{};           // heartbeat intervals since the controller last spoke
  Time next_message_{};
};

}  // namespace weir
