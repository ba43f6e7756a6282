#include <catch2/catch.hpp>

#include "tests/unit/cabled_fabric.h"
#include "tests/unit/fabrics.h"

namespace weir {
namespace {

using namespace std::chrono_literals;

constexpr Address kEveryone{{{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}}};
constexpr Address kStranger{{{2, 0, 0, 0, 0, 1}}};
constexpr size_t kTimeToLiveAt = kEthernetBytes + 8;

FrameBytes datagram(const Address& from, const Address& to, uint16_t flow = 0) {
  FrameBytes frame(1000);
  write_ethernet(frame.data(), {to.mac, from.mac, {}, kEtherTypeIpv4});
  write_ipv4(&frame[kEthernetBytes],
             {from.ip, to.ip, kProtocolUdp, dscp_of(TrafficClass::kLossless) << 2,
              frame.size() - kEthernetBytes - kIpv4Bytes});
  store_be(&frame[kEthernetBytes + kIpv4Bytes], flow);
  return frame;
}

FrameBytes between(const CabledFabric& fabric, std::string_view from, std::string_view to,
                   uint16_t flow = 0) {
  const Graph& graph = fabric.graph();
  return datagram(graph.address_of(fabric.id(from)), graph.address_of(fabric.id(to)), flow);
}

// How many copies each node gets.
std::vector<size_t> ecmp_selector_of(CabledFabric& fabric, NodeId from, PortId port,
                                     const FrameBytes& frame) {
  fabric.send(from, port, frame);
  fabric.run(100ms);
  std::vector<size_t> copies;
  copies.reserve(fabric.graph().node_count());
  for (uint16_t node = 0; node < static_cast<uint16_t>(fabric.graph().node_count()); ++node) {
    copies.push_back(std::exchange(fabric.at(NodeId{node}).received, {}).size());
  }
  return copies;
}

}  // namespace

TEST_CASE("forwarding: a frame between nodes takes the topology's path") {
  Random random(GENERATE(range(0U, 30U)));
  const Fabric file = tangled_fabric(random);
  const Topology topology(file);
  CabledFabric fabric(file);
  const NodeId from = fabric.graph().host(0);
  for (uint16_t to = 0; to < static_cast<uint16_t>(fabric.graph().node_count()); ++to) {
    if (NodeId{to} == from) continue;
    const auto path = topology.path(from, NodeId{to}, flow_of_lane(to));
    std::vector<size_t> expected(fabric.graph().node_count());
    for (const DirectedLink& link : path) ++expected[index_of(link.to)];
    const FrameBytes frame =
        datagram(topology.address_of(from), topology.address_of(NodeId{to}), flow_of_lane(to));
    REQUIRE(ecmp_selector_of(fabric, from, path.front().port, frame) == expected);
  }
}

TEST_CASE("forwarding: a flood reaches each node once, also after links have died") {
  Random random(GENERATE(range(0U, 40U)));
  const Fabric file = tangled_fabric(random);
  Topology truth(file);
  CabledFabric fabric(file);
  const NodeId from = fabric.graph().host(0);
  const DirectedLink first = fabric.graph().links_from(from).front();
  for (int round = 0; round < 3; ++round) {
    for (const Address& to : {kEveryone, kStranger}) {
      const auto copies = ecmp_selector_of(fabric, from, {}, datagram(truth.address_of(from), to));
      for (uint16_t node = 0; node < static_cast<uint16_t>(copies.size()); ++node) {
        if (NodeId{node} == from) continue;
        REQUIRE(copies[node] == (truth.is_reachable(first.to, NodeId{node}) ? 1 : 0));
      }
    }
    const size_t link = random.below(file.links.size());
    if (link == first.link) continue;
    fabric.cut(link);
    truth.set_link_up(link, false);
    fabric.run(1s);
  }
}

TEST_CASE("forwarding: a station outside the file is learned, and found again after a cut") {
  CabledFabric fabric(leaf_spine(2, 2, 2));
  const Address& h0 = fabric.graph().address_of(fabric.id("h0"));
  const auto answer = [&] {
    return ecmp_selector_of(fabric, fabric.id("h0"), {}, datagram(h0, kStranger));
  };
  CHECK(ecmp_selector_of(fabric, fabric.id("h3"), {},
                         datagram(kStranger, h0))[index_of(fabric.id("h0"))] == 1);
  CHECK(answer() == std::vector<size_t>{1, 0, 1, 1, 0, 0, 0, 1});
  fabric.cut(4);
  fabric.run(1s);
  CHECK(answer().back() == 1);
}

TEST_CASE("forwarding: the TTL falls only in a fabric with a loop") {
  const unsigned spines = GENERATE(1U, 2U);
  CabledFabric fabric(leaf_spine(2, spines, 1));
  FrameBytes frame = between(fabric, "h0", "h1");
  fabric.send(fabric.id("h0"), {}, frame);
  fabric.run(50ms);
  const FrameBytes arrived = fabric.at("h1").received.at(0);
  CHECK((arrived == frame) == (spines == 1));
  CHECK(arrived[kTimeToLiveAt] == (spines == 1 ? 64 : 61));
  CHECK(internet_checksum({&arrived[kEthernetBytes], kIpv4Bytes}) == 0);

  frame[kTimeToLiveAt] = 3;
  fabric.send(fabric.id("h0"), {}, frame);
  fabric.run(50ms);
  CHECK(fabric.at("leaf1").ports.tally.dropped(Drop::kTtlExpired) == spines - 1);
}

TEST_CASE(
    "forwarding: frames that wait for a dead link are dropped, and later ones have no route") {
  CabledFabric fabric(leaf_spine(2, 1, 1));
  CabledFabric::Machine& leaf = fabric.at("leaf0");
  leaf.ports.set_room(PortId{1}, 0);
  for (int count = 0; count < 5; ++count)
    fabric.send(fabric.id("h0"), {}, between(fabric, "h0", "h1"));
  fabric.cut(2);
  fabric.run(100ms);
  CHECK(leaf.engine->buffered_frames() == 5);
  fabric.run(1s);
  CHECK(leaf.ports.tally.dropped(Drop::kLinkDown) == 5);
  CHECK(leaf.ports.heap.in_use() == 0);
  fabric.send(fabric.id("h0"), {}, between(fabric, "h0", "h1"));
  fabric.run(50ms);
  CHECK(leaf.ports.tally.dropped(Drop::kNoRoute) == 1);
}

}  // namespace weir
