// Messages between the controller and agents or switches. All are idempotent, and repeated until
// answered.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "common/base/rank.h"
#include "common/wire/plan.h"
#include "common/wire/vertex.h"

namespace weir {

// Silence is counted in heartbeats rather than in time, so that a node which was itself suspended
// does not wake to find all its peers dead.
inline constexpr Duration kHeartbeatInterval = std::chrono::milliseconds(200);
inline constexpr Duration kDefaultLiveness = std::chrono::seconds(3);
constexpr unsigned silent_heartbeats(Duration liveness) {
  return static_cast<unsigned>((liveness + kHeartbeatInterval - Duration(1)) / kHeartbeatInterval);
}
// A lease expires only after the controller has given up on the node that holds it.
constexpr unsigned lease_heartbeats(Duration liveness) { return silent_heartbeats(liveness) + 5; }
// A peer on the data path is given up later too, so that the controller can report its death first.
constexpr Duration cut_off_time(Duration liveness) { return liveness + std::chrono::seconds(1); }

// These limits keep every message within kMinMtu. Beside two large sets of ranks, a text is cut
// shorter still.
inline constexpr size_t kMaxControlBytes = 1112;
inline constexpr size_t kMaxControlTextBytes = 560;
constexpr size_t ranks_per_offer(size_t entries) { return 64 - (8 * entries + 14) / 15; }
inline constexpr size_t kChildrenPerInstall = 48;

// A random id, chosen by an agent, for one rank's membership of one job.
enum class Token : uint64_t {};

enum class Departure : uint8_t { kFinished, kAborted, kDied, kTimedOut, kFailed };

enum class Cause : uint8_t {
  kPeerLeft,
  kPeerDied,
  kAborted,
  kTimeout,
  kMismatch,
  kRefused,
  kUnreachable
};

struct Failure {
  Cause cause = Cause::kPeerLeft;
  uint64_t first_collective = 0;  // earlier ones can still finish
  std::string text;
  Ranks blamed;  // whose death, departure or absence caused it

  // After a rank has left cleanly, the others can still exchange point-to-point messages.
  bool ends_job() const { return cause != Cause::kPeerLeft; }

  // The failure with the earlier first collective wins. On a tie, one that ends the job wins.
  bool overrides(const Failure& other) const {
    return std::pair(first_collective, !ends_job()) <
           std::pair(other.first_collective, !other.ends_job());
  }

  bool operator==(const Failure&) const = default;
};

namespace control {

// From an agent.
struct Join {
  Rank rank = 0;
  uint16_t ranks = 0;
  uint16_t mtu = 0;
  QueuePair queue_pair{};
  uint32_t highest_epoch_seen = 0;
  std::string tenant;
  std::string job;
  std::string host;
  Aggregators aggregators = Aggregators::kAuto;
  bool has_slots = false;  // its host can be the root of a lane
  uint16_t ranks_known = 0;
  // The epochs of the first and the latest plan that the rank has accepted, if any.
  Epoch origin;
  Epoch epoch;
  bool has_started = false;

  Stages stages = Stages::kAuto;
  Features features;
  bool operator==(const Join&) const = default;
};
struct Accept {
  uint32_t plan_hash = 0;
  Position first_lacking;
  bool operator==(const Accept&) const = default;
};
struct Alive {
  bool operator==(const Alive&) const = default;
};
// The heartbeat that replaces Alive while the plan may change.
struct Activity {
  bool is_idle = false;      // the rank has had no collective open since its last heartbeat
  bool needs_order = false;  // the rank has used reproducible mode, which no deep plan can carry
  bool lacks_room = false;   // the rank is a root, and waits for slots in its host's pool
  bool has_slots = false;    // as in Join
  bool is_crowded = false;   // lanes' reserves take over a quarter of the host's pool
  bool operator==(const Activity&) const = default;
};
struct Leave {
  Departure departure = Departure::kFinished;
  uint64_t collectives_done = 0;
  uint64_t late_collective = 0;    // the one that timed out
  Cause cause = Cause::kPeerLeft;  // with `text`, the agent's diagnosis for kFailed
  std::string text;
  Ranks blamed;
  bool stands_by = false;  // the rank still holds its communicator, and so may yet shrink it
  bool operator==(const Leave&) const = default;
};
// To shrink a job, its ranks vote in rounds. See host/call/shrink.h.
struct Vote {
  uint32_t round = 0;       // from 1; 0 for no vote
  uint64_t finished = 0;    // the rank's collectives
  bool has_joined = false;  // the job of the last round's survivors has started for this rank
  Ranks unawaited;          // the round need not wait for these
  bool operator==(const Vote&) const = default;
};
struct Verdict {
  uint32_t round = 0;
  uint64_t finished = 0;     // the least of the survivors' votes
  bool have_joined = false;  // all of them
  Ranks survivors;
  bool operator==(const Verdict&) const = default;
};
// The heartbeat of a rank that has left but stands by. A new controller learns `latest` from it.
struct Standby {
  Verdict latest;
  Vote vote;
  bool operator==(const Standby&) const = default;
};
// An aggregator's view of its ranks' progress. A Report from an agent gets no answer.
struct Report {
  uint64_t collectives_agreed = 0;
  bool is_pending = false;  // some child has announced the next collective
  bool has_been_reproducible = false;
  uint32_t chunks_granted = 0;
  Ranks uncalled;  // ranks that have not announced the next collective
  Ranks laggards;  // ranks that hold up the oldest chunk
  bool operator==(const Report&) const = default;
};

// From the controller.
struct Wait {
  bool operator==(const Wait&) const = default;
};
// The node and QP to which a rank sends the lanes of one tree.
struct Entry {
  uint16_t node = 0;
  uint16_t lanes = 0;
  QueuePair queue_pair{};
  bool operator==(const Entry&) const = default;
};
struct Offer {
  Plan plan;
  QueuePair queue_pair{};
  uint16_t first_rank = 0;
  Roster roster;
  Epoch origin;  // of the job's first plan
  std::vector<Entry> entries;
  bool operator==(const Offer&) const = default;
};
struct Run {
  Epoch epoch;
  Position start;
  bool operator==(const Run&) const = default;
};
struct End {
  Failure failure;
  Ranks departed;
  bool is_halted = false;  // the plan is broken, so not even the earlier collectives can finish
  bool operator==(const End&) const = default;
};
struct Gone {
  Failure failure;
  bool is_forgotten = false;  // the controller does not know the rank
  bool operator==(const Gone&) const = default;
};
// The answer to Standby.
struct Survivors {
  Verdict latest;
  Ranks lost;  // they have died, or closed their communicators
  bool operator==(const Survivors&) const = default;
};

// From an agent to a controller that has taken over.
struct Relay {
  End end;
  bool operator==(const Relay&) const = default;
};

// From the controller to a switch or an agent. The token is that of the job's rank 0.
struct Install {
  Plan plan;
  std::string tenant;
  uint16_t children = 0;
  uint16_t first_child = 0;
  Vertex vertex;  // with a page of its children
  uint32_t layout_hash = 0;
  bool operator==(const Install&) const = default;
};
// Renews, starts or removes all of the epoch's vertices in one node.
struct Lease {
  enum class Order : uint8_t { kWait, kRun, kRemove };

  Epoch epoch;
  uint16_t first_lane = 0;
  Order order = Order::kWait;
  Position start;
  Ranks departed;
  uint16_t vertices = 1;  // how many the node must have installed before they run
  bool has_failed = false;
  bool operator==(const Lease&) const = default;
};

// A node's answer to Install and to Lease.
struct Installed {
  enum class State : uint8_t { kUnknown, kNoRoom, kEpochTaken, kPartial, kReady, kRunning };

  Epoch epoch;
  uint16_t first_lane = 0;
  State state = State::kUnknown;
  uint16_t children_known = 0;
  uint32_t highest_epoch_seen = 0;
  Report report;  // without its rank sets if there is a dispute, to leave room for that text
  std::optional<Failure> dispute;  // a mismatch of signatures, or an unreachable peer
  bool has_heard_all = false;      // every child has stated its side of the dispute
  bool operator==(const Installed&) const = default;
};

}  // namespace control

struct Control {
  Token token{};
  // A message's type on the wire is its position here, from 1.
  std::variant<control::Join, control::Accept, control::Alive, control::Leave, control::Wait,
               control::Offer, control::Run, control::End, control::Gone, control::Report,
               control::Relay, control::Install, control::Lease, control::Installed,
               control::Activity, control::Standby, control::Survivors>
      body;

  // The tenant whose key seals the message. It travels in the Weir header, not in the payload.
  TenantId tenant = kNoTenant;

  bool is_for_controller() const;
  bool is_for_aggregator() const;

  bool operator==(const Control&) const = default;
};

std::optional<Control> parse_control(ConstBytes payload, TenantId tenant = kNoTenant);

// Offer and Accept are padded to a full chunk, which proves that the path carries one.
void send_control(Ports& ports, const Route& route, const Control& message,
                  size_t padded_bytes = 0);

uint32_t hash_of(const Plan& plan, const Roster& roster);

}  // namespace weir
