#include "common/fabric/topology.h"

#include <catch2/catch.hpp>
#include <set>

#include "common/transport/router.h"
#include "tests/unit/fabrics.h"

namespace weir {
namespace {

using Distances = std::vector<std::vector<unsigned>>;

// Floyd-Warshall, with only switches as intermediate nodes.
Distances reference_hops(const Topology& topology) {
  const Graph& graph = topology.graph();
  const size_t nodes = graph.node_count();
  Distances hops(nodes, std::vector(nodes, Topology::kUnreachable));
  for (size_t node = 0; node < nodes; ++node) {
    hops[node][node] = 0;
    for (const DirectedLink& link : graph.links_from(static_cast<NodeId>(node))) {
      if (topology.is_link_up(link.link)) hops[node][index_of(link.to)] = 1;
    }
  }
  for (size_t via = 0; via < graph.switch_count(); ++via) {
    for (auto& row : hops) {
      for (size_t to = 0; to < nodes; ++to) row[to] = std::min(row[to], row[via] + hops[via][to]);
    }
  }
  return hops;
}

// Each step is also the one that the node's own router takes.
void check_path(const Topology& topology, NodeId from, NodeId to, uint16_t flow, unsigned hops) {
  REQUIRE(topology.hops(from, to) == hops);
  const std::vector<DirectedLink> path = topology.path(from, to, flow);
  REQUIRE(path.size() == (hops == Topology::kUnreachable ? 0 : hops));
  NodeId at = from;
  for (const DirectedLink& link : path) {
    REQUIRE((link.from == at && topology.is_link_up(link.link)));
    REQUIRE((at == from || topology.is_switch(at)));
    REQUIRE(Router(topology, at, 0).port_to(topology.address_of(to).ip, flow) == link.port);
    at = link.to;
  }
  REQUIRE((path.empty() || at == to));
}

NodeId named(const Topology& topology, std::string_view name) {
  return topology.graph().node_named(name).value();
}

}  // namespace

TEST_CASE("routes: paths on random fabrics are shortest, and use only live links and switches") {
  Random random(GENERATE(range(0U, 100U)));
  const Fabric fabric = tangled_fabric(random);
  REQUIRE(parse_fabric(format_fabric(fabric), "copy") == fabric);
  Topology topology(fabric);
  for (int round = 0; round < 3; ++round) {
    const Distances hops = reference_hops(topology);
    for (uint16_t from = 0; from < static_cast<uint16_t>(hops.size()); ++from) {
      for (uint16_t to = 0; to < static_cast<uint16_t>(hops.size()); ++to) {
        const auto flow = static_cast<uint16_t>(random.next());
        check_path(topology, NodeId{from}, NodeId{to}, flow, hops[from][to]);
      }
    }
    for (size_t link = 0; link < fabric.links.size(); ++link) {
      topology.set_link_up(link, random.chance(0.7));
    }
  }
}

TEST_CASE("routes: consecutive lanes take every path of a fat-tree, and each uplink in turn") {
  const unsigned half = GENERATE(2U, 3U, 4U);
  const auto first = static_cast<uint16_t>(GENERATE(0, 5));
  const Topology topology(fat_tree(2 * half));
  const NodeId far = named(topology, fmt::format("h{}", half * half));
  std::set<NodeId> cores;
  std::map<NodeId, unsigned> lanes_by_spine;
  for (uint16_t lane = first; lane < static_cast<uint16_t>(first + half * half); ++lane) {
    const auto path = topology.path(named(topology, "h0"), far, flow_of_lane(lane));
    REQUIRE(path.size() == 6);
    CHECK(++lanes_by_spine[path[1].to] <= (lane - first) / half + 2);
    cores.insert(path[2].to);
  }
  CHECK(cores.size() == half * half);
}

TEST_CASE("routes: one lane to many hosts is spread over the spines") {
  const Topology topology(leaf_spine(9, 4, 32));
  std::map<NodeId, unsigned> hosts_by_spine;
  for (size_t host = 32; host < 32 + 256; ++host) {
    const NodeId to = topology.graph().host(host);
    ++hosts_by_spine[topology.next_hop(named(topology, "leaf0"), to, flow_of_lane(0)).value().to];
  }
  REQUIRE(hosts_by_spine.size() == 4);
  for (const auto& [spine, hosts] : hosts_by_spine) CHECK(hosts == Approx(64).margin(20));
}

TEST_CASE("routes: a route follows the topology, and a copy of that does not") {
  Topology topology(leaf_spine(2, 2, 1));
  const Topology copy = topology;
  const NodeId leaf = named(topology, "leaf0");
  const NodeId far = named(topology, "h1");
  const Router router(topology, leaf, kRoceUdpPort);
  const Route route = router.route_to(topology.address_of(far));
  const DirectedLink even = topology.next_hop(leaf, far, flow_of_lane(0)).value();
  const PortId odd = route.port_for(flow_of_lane(1));
  CHECK(even.port != odd);

  topology.set_link_up(even.link, false);
  CHECK(route.port_for(flow_of_lane(0)) == odd);
  CHECK(copy.next_hops(leaf, far).size() == 2);
  topology.set_link_up(even.link, false);
  topology.set_link_up(even.link, true);
  CHECK(topology.version() == 2);
  CHECK(route.port_for(flow_of_lane(0)) == even.port);
}

TEST_CASE("routes: paths cross an ordinary network") {
  const Topology topology(parse_fabric(
      "[[switch]]\nname = 's'\n[[host]]\nname = 'h[0-1]'\n[[link]]\nends = ['h0', 's']\n"
      "[[link]]\nends = ['s']\ndevice.s = 'a'\n[[link]]\nends = ['h1']\ndevice.h1 = 'b'",
      "f"));
  const auto path = topology.path(named(topology, "h0"), named(topology, "h1"), kControlFlow);
  REQUIRE(path.size() == 3);
  CHECK(path[1].to == topology.graph().outside());
  CHECK(!topology.graph().is_routed());
}

}  // namespace weir
