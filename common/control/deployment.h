// The controller's record of one plan's trees in their switches and agents. A Deployment installs
// each vertex, renews each node's lease, and collects the nodes' reports.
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

  // `leaves` has each sender, with the route to its first QP.
  Deployment(const Plan& plan, Layout layout, Token token, const std::string& tenant,
             std::span<const Branch> leaves, const Nodes& nodes);

  const Layout& layout() const { return layout_; }
  std::vector<control::Entry> entries_of(size_t sender) const;

  // Sends each node the vertices that it still lacks, or else renews its lease.
  void renew();
  void receive(const control::Installed& answer, Ipv4 from);

  // Once per heartbeat interval.
  void tick();

  void start(Position start);
  void retire(const Ranks& departed, bool has_failed);
  void withdraw();

  bool is_installed() const { return fault_ == Fault::kNone && vertices_ready_ == records_.size(); }
  Fault fault() const { return fault_; }

  // A switch of the plan that the topology has cut off.
  std::optional<NodeId> unreachable_switch() const;
  std::optional<NodeId> silent_node() const { return silent_node_; }
  uint32_t highest_epoch_seen() const { return highest_epoch_seen_; }

  // Each node's latest report, starting with the nodes of the first tree.
  std::vector<control::Installed> reports() const;

  // A counter that rises once all remote nodes of the first tree have reported again. Empty if that
  // tree has no remote node.
  std::optional<uint64_t> report_round() const;

 private:
  // One vertex, and how far its node has installed it. A single lease covers all of a node's
  // installed vertices, and is exchanged through the first of them.
  struct VertexRecord {
    NodeId node{};
    Vertex vertex;
    control::Installed latest;
    uint16_t leased_vertices = 0;  // the vertices in the lease; 0 except in a node's first
    uint64_t answers = 0;
    unsigned silent_heartbeats = 0;

    bool is_ready() const { return latest.state >= control::Installed::State::kReady; }
    bool is_polled() const { return leased_vertices > 0 || !is_ready(); }
  };

  void add_tree(const Tree& tree, uint16_t first_lane, uint16_t lanes,
                std::span<const Branch> leaves);
  uint16_t lanes_per_vertex(const Tree& tree) const { return nodes_.splits_trees ? 1 : tree.lanes; }
  void add_record(NodeId node, Vertex vertex);
  void send_next(VertexRecord& record);
  Control message_for(const VertexRecord& record) const;

  // Records a reply. Returns whether the node is ready for the next page of children.
  bool take_reply(VertexRecord& record, const control::Installed& answer);

  Plan plan_;
  Layout layout_;
  Token token_;
  std::string tenant_;
  TenantId tenant_id_;
  const Nodes& nodes_;

  std::vector<VertexRecord> records_;
  std::map<std::pair<Ipv4, uint16_t>, size_t> by_first_lane_;
  std::vector<std::vector<QueuePair>> queue_pairs_;  // by installed tree and sender
  uint32_t layout_hash_ = 0;
  size_t vertices_ready_ = 0;

  control::Lease lease_;
  Fault fault_ = Fault::kNone;
  std::optional<NodeId> silent_node_;
  uint32_t highest_epoch_seen_ = 0;

  // `unreachable_switch` runs for every message of the job, so it is cached by topology version.
  mutable std::optional<uint64_t> checked_version_;
  mutable std::optional<NodeId> unreachable_switch_;
};

}  // namespace weir
