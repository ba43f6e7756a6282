// One plan's trees in their switches and agents, as the controller sees them. It installs each
// vertex, keeps each node's lease, and collects what they report.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/control/layout.h"
#include "common/control/nodes.h"

namespace weir {

class Deployment {
 public:
  enum class Fault : uint8_t { kNone, kNoRoom, kNoRoomInAgent, kLost };

  // `leaves` leads to each rank's first queue pair.
  Deployment(const Plan& plan, Layout layout, Token token, const std::string& tenant,
             std::span<const Route> leaves, const Nodes& nodes);

  const Layout& layout() const { return layout_; }
  std::vector<control::Entry> entries_of(Rank rank) const;

  // Sends each node what it lacks, or else its lease.
  void renew();
  void receive(const control::Installed& answer, Ipv4 from);

  // Once per heartbeat interval.
  void tick();

  void start(Position start);
  void retire(const Ranks& departed, bool has_failed);
  void withdraw();

  bool is_installed() const { return fault_ == Fault::kNone && posts_ready_ == posts_.size(); }
  Fault fault() const { return fault_; }

  // A switch of the plan that the topology has cut off.
  std::optional<NodeId> unreachable_switch() const;
  std::optional<NodeId> silent_node() const { return silent_node_; }
  uint32_t highest_epoch_seen() const { return highest_epoch_seen_; }

  // The latest from each node, those of the first tree first.
  std::vector<control::Installed> reports() const;

  // It rises once every other node of the first tree has reported again. Empty if there is none.
  std::optional<uint64_t> report_round() const;

 private:
  // Once installed, a node's first post speaks for all of them.
  struct Post {
    NodeId node{};
    Vertex vertex;
    control::Installed latest;
    uint16_t speaks_for = 0;
    uint64_t answers = 0;
    unsigned silent_heartbeats = 0;

    bool is_ready() const { return latest.state >= control::Installed::State::kReady; }
    bool is_spoken_to() const { return speaks_for > 0 || !is_ready(); }
  };

  void add_tree(const Tree& tree, uint16_t first_lane, uint16_t lanes,
                std::span<const Route> leaves);
  uint16_t lanes_per_vertex(const Tree& tree) const { return nodes_.splits_trees ? 1 : tree.lanes; }
  void add_post(NodeId node, Vertex vertex);
  void talk_to(Post& post);
  Control message_for(const Post& post) const;

  // Returns whether the node is ready for more.
  bool take(Post& post, const control::Installed& answer);

  Plan plan_;
  Layout layout_;
  Token token_;
  std::string tenant_;
  TenantId tenant_id_;
  const Nodes& nodes_;

  std::vector<Post> posts_;
  std::map<std::pair<Ipv4, uint16_t>, size_t> by_first_lane_;
  std::vector<std::vector<QueuePair>> queue_pairs_;  // by installed tree and rank
  uint32_t layout_hash_ = 0;
  size_t posts_ready_ = 0;

  control::Lease lease_;
  Fault fault_ = Fault::kNone;
  std::optional<NodeId> silent_node_;
  uint32_t highest_epoch_seen_ = 0;

  // Asked for with every message of the job, so it is kept for one version of the topology.
  mutable std::optional<uint64_t> checked_version_;
  mutable std::optional<NodeId> unreachable_switch_;
};

}  // namespace weir
