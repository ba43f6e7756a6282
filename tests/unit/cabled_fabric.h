// Real switches, and hosts that only watch their links, on cables that a test can cut.
#pragma once

#include <deque>

#include "switch/datapath/switch_engine.h"
#include "tests/unit/fake_ports.h"

namespace weir {

class CabledFabric {
 public:
  struct Machine {
    explicit Machine(size_t port_count) : ports(port_count) {}

    FakePorts ports;
    std::vector<FrameBytes> received;  // all but hellos
    std::optional<LinkMonitor> monitor;
    std::optional<SwitchEngine> engine;

    const LinkMonitor& links() const { return engine ? engine->links() : *monitor; }
  };

  explicit CabledFabric(Fabric fabric, uint64_t seed = 0)
      : is_cut(2 * fabric.links.size()),
        fabric_(std::move(fabric)),
        whole_(fabric_),
        random_(seed) {
    for (uint16_t node = 0; node < static_cast<uint16_t>(graph().node_count()); ++node) {
      machines_.emplace_back(graph().links_from(NodeId{node}).size());
      boot(NodeId{node});
    }
  }

  const Graph& graph() const { return whole_.graph(); }
  NodeId id(std::string_view name) const { return graph().node_named(name).value(); }
  Machine& at(NodeId node) { return machines_[index_of(node)]; }
  Machine& at(std::string_view name) { return at(id(name)); }

  void kill(NodeId node) {
    at(node).engine.reset();
    at(node).monitor.reset();
  }

  void boot(NodeId node) {
    if (graph().is_switch(node)) {
      at(node).engine.emplace(fabric_, whole_, fabric_.switches[index_of(node)], at(node).ports);
    } else {
      at(node).monitor.emplace(whole_, node, fabric_.link_timeout, at(node).ports);
    }
  }

  void send(NodeId from, PortId port, ConstBytes frame) {
    at(from).ports.send(port, copy_to_packet(at(from).ports.heap, frame));
  }

  // A frame takes a step to cross a link.
  void run(Duration time) {
    for (const Time end = now + time; now < end; now += kStep) {
      std::vector<std::pair<DirectedLink, FrameBytes>> under_way;
      for (uint16_t node = 0; node < static_cast<uint16_t>(graph().node_count()); ++node)
        transmit(NodeId{node}, under_way);
      frames_carried += under_way.size();
      for (const auto& [link, frame] : under_way) {
        if (!is_cut[link.index()] && !random_.chance(loss)) arrive(link, frame);
      }
    }
  }

  void arrive(const DirectedLink& link, const FrameBytes& frame) {
    Machine& machine = at(link.to);
    const PortId port = graph().directed(link.link, 1 - link.side).port;
    const Ethernet ethernet = parse_ethernet(frame).value();
    if (!is_hello(ethernet)) machine.received.push_back(frame);
    if (machine.engine) {
      Packet packet = copy_to_packet(machine.ports.heap, frame);
      machine.engine->receive(port, {&packet, 1}, now);
    } else if (machine.monitor && is_hello(ethernet)) {
      machine.monitor->receive(port, ethernet, frame);
    }
  }

  void cut(size_t link, bool is_dead = true) { is_cut[2 * link] = is_cut[2 * link + 1] = is_dead; }

  std::vector<bool> is_cut;  // by directed link
  double loss = 0;
  size_t frames_carried = 0;
  Time now;

 private:
  static constexpr Duration kStep = std::chrono::milliseconds(5);

  void transmit(NodeId node, std::vector<std::pair<DirectedLink, FrameBytes>>& under_way) {
    Machine& machine = at(node);
    if (machine.engine) machine.engine->transmit(now);
    if (machine.monitor) machine.monitor->transmit(now);
    for (const DirectedLink& link : graph().links_from(node)) {
      for (FrameBytes& frame : machine.ports.take(link.port))
        under_way.emplace_back(link, std::move(frame));
    }
  }

  Fabric fabric_;
  Topology whole_;
  Random random_;
  std::deque<Machine> machines_;
};

}  // namespace weir
