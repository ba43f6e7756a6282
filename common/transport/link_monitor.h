// Link-state monitoring: a node tests its own links with hellos and by their devices' link status,
// and learns of the others by gossip. The main core owns it.
//
// A change is flooded to all neighbours at once. Every hello also carries a digest of its sender's
// records, and neighbours whose digests differ exchange all records. That repairs a lost update,
// and brings a restarted node up to date.
#pragma once

#include <map>
#include <vector>

#include "common/fabric/topology.h"
#include "common/wire/endpoint.h"
#include "common/wire/hello.h"

namespace weir {

// The link-state database: a record for each end of every link, and the resulting topology.
//
// A record counts its end's changes between up and down, starting from up. So the larger count is
// the newer and its parity gives the state, and records may be reordered or repeated.
class LinkRecords {
 public:
  // `topology` has all its links up.
  explicit LinkRecords(Topology topology) : topology_(std::move(topology)) {}

  // A link is up while both of its ends are.
  const Topology& topology() const { return topology_; }

  // Returns whether the record was newer than the stored one.
  bool merge(LinkRecord record);

  // Resets the end to up, with no changes.
  void forget(uint32_t end);
  LinkRecord record_of(uint32_t end) const;
  bool is_up(uint32_t end) const { return record_of(end).changes % 2 == 0; }

  // The counts that are not zero, by end.
  const std::map<uint32_t, uint32_t>& changes() const { return changes_; }

  // Equal between nodes that hold the same records.
  uint64_t digest() const { return digest_; }

 private:
  void set(LinkRecord record);

  Topology topology_;
  std::map<uint32_t, uint32_t> changes_;
  uint64_t digest_ = 0;
};

// Silence is counted in the node's own ticks, so a suspended node does not find all its links dead.
inline constexpr unsigned kMaxMissedHellos = 6;

class LinkMonitor {
 public:
  // `topology` has all its links up. A link is down once it has been silent for `timeout`.
  LinkMonitor(Topology topology, NodeId self, Duration timeout, Ports& ports,
              KeyProvider* key_provider = nullptr);

  NodeId self() const { return self_; }
  const Topology& topology() const { return records_.topology(); }

  // The first switch that this node can reach. With none, the fabric's first node.
  NodeId controller() const { return controller_; }

  // Whether hellos are coming in on the port. Empty if none are expected.
  std::optional<bool> hears(PortId port) const;

  // Any frame proves the link alive, so a busy link that drops hellos is not declared down.
  void note_arrival(PortId port) { neighbours_[index_of(port)].missed = 0; }

  // Whether `transmit` would now count missed hellos.
  bool is_due(Time now) const { return now >= next_tick_; }

  // Takes a frame that `is_hello`.
  void receive(PortId port, const Ethernet& ethernet, ConstBytes frame);

  // Takes a sealed hello that has been opened.
  void receive(const RxPacket& packet);
  // Sends what is due, and returns when to call again.
  Time transmit(Time now) {
    if (next_tick_ != kNever && ports_.take_link_news()) read_link_status();
    return now < next_tick_ && updates_.empty() ? next_tick_ : send_hellos(now);
  }

 private:
  struct Neighbour {
    DirectedLink link;
    bool gets_hellos = false;  // this node sends it a hello on every tick
    bool sends_hellos = false;
    bool has_sent_hello = false;
    bool is_silent = false;
    bool has_carrier = true;
    bool needs_all = false;  // its digest differs, so it needs all records
    unsigned missed = 0;
    Salt salt = kNoSalt;  // of its latest sealed hello

    uint32_t own_end() const { return static_cast<uint32_t>(link.index()); }
    bool gossips() const { return gets_hellos || sends_hellos; }
  };

  struct Update {
    uint32_t end = 0;
    std::optional<PortId> from;
  };

  void take_hello(PortId port, ConstBytes body);
  bool is_trusted(const Neighbour& sender, LinkRecord record) const;
  NodeId owner_of(uint32_t end) const { return topology().graph().directed(end).from; }
  void forget_remote_records();
  std::optional<Drop> check_hello(const Neighbour& sender, const LinkHello& hello) const;
  void learn(LinkRecord record, std::optional<PortId> from);
  void publish(const Neighbour& neighbour);
  void read_link_status();
  void count_missed_hello(Neighbour& neighbour);
  NodeId find_controller() const;
  Time send_hellos(Time now);
  void send_to(Neighbour& neighbour, bool is_tick);

  LinkRecords records_;
  NodeId self_;
  Duration hello_interval_;
  Ports& ports_;
  KeyProvider* key_provider_;
  std::vector<Neighbour> neighbours_;  // by port
  std::vector<Update> updates_;
  NodeId controller_;
  Time next_tick_;
};

}  // namespace weir
