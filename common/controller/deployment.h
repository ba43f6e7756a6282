// One plan's trees in their switches, as the controller sees them. It installs each vertex, keeps
// its lease, and collects what it reports.
#pragma once

#include "common/controller/switches.h"
#include "common/plan/layout.h"

namespace weir {

class Deployment {
 public:
  enum class Fault : uint8_t { kNone, kNoRoom, kLost };

  // `leaves` leads to each rank's first queue pair.
  Deployment(const Plan& plan, Layout layout, Token token, const std::string& tenant,
             std::span<const Route> leaves, const Switches& switches);

  const Layout& layout() const { return layout_; }
  std::vector<control::Entry> entries_of(Rank rank) const;

  // Sends each switch what it lacks, or else its lease.
  void renew();
  void receive(const control::Installed& answer, Ipv4 from);
  // Once per heartbeat interval.
  void tick();

  void start(Position start);
  void retire(const Ranks& departed);
  void withdraw();

  bool is_installed() const;
  Fault fault() const { return fault_; }
  // A switch of the plan that the topology has cut off.
  std::optional<NodeId> unreachable_switch() const;
  std::optional<NodeId> silent_switch() const;
  uint32_t highest_epoch_seen() const { return highest_epoch_seen_; }

  // The latest from each vertex, those of the first tree first.
  std::vector<control::Installed> reports() const;
  // It rises once every other switch of the first tree has reported again. Empty if there is none.
  std::optional<uint64_t> report_round() const;

 private:
  struct Post {
    NodeId node{};
    Vertex vertex;
    control::Installed latest;
    uint64_t answers = 0;
    unsigned silent_heartbeats = 0;
  };

  void add_tree(const Tree& tree, uint16_t first_lane, std::span<const Route> leaves);
  void talk_to(Post& post);
  Control message_for(const Post& post) const;
  // Returns whether the switch is ready for more.
  bool take(Post& post, const control::Installed& answer);

  Plan plan_;
  Layout layout_;
  Token token_;
  std::string tenant_;
  const Switches& switches_;
  std::vector<Post> posts_;
  std::vector<std::vector<QueuePair>> queue_pairs_;  // by tree and rank
  control::Lease lease_;
  Fault fault_ = Fault::kNone;
  uint32_t highest_epoch_seen_ = 0;
};

}  // namespace weir
