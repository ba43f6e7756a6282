#include <catch2/catch.hpp>

#include "tests/unit/cabled_fabric.h"
#include "tests/unit/fabrics.h"

namespace weir {
namespace {

using namespace std::chrono_literals;

std::vector<size_t> links_down(const Topology& topology) {
  std::vector<size_t> links;
  for (size_t link = 0; link < topology.graph().link_count(); ++link) {
    if (!topology.is_link_up(link)) links.push_back(link);
  }
  return links;
}

void require_all_know(CabledFabric& fabric, const std::vector<size_t>& down) {
  for (uint16_t node = 0; node < static_cast<uint16_t>(fabric.graph().node_count()); ++node) {
    REQUIRE(links_down(fabric.at(NodeId{node}).links().topology()) == down);
  }
}

// Once they agree, nodes send nothing but their regular hellos.
void require_quiet(CabledFabric& fabric) {
  const Graph& graph = fabric.graph();
  size_t greeters = 0;
  for (uint16_t node = 0; node < static_cast<uint16_t>(graph.node_count()); ++node) {
    const size_t ports = graph.links_from(NodeId{node}).size();
    if (graph.is_switch(NodeId{node}) || ports > 1) greeters += ports;
  }
  fabric.frames_carried = 0;
  fabric.run(1s);
  REQUIRE(fabric.frames_carried == 20 * greeters);
}

void shake(CabledFabric& fabric, Random& random) {
  const auto node = static_cast<NodeId>(random.below(fabric.graph().node_count()));
  fabric.is_cut[random.below(fabric.is_cut.size())] = random.chance(0.7);
  fabric.kill(node);
  fabric.run(random.below(1000) * 1ms);
  fabric.boot(node);
}

FrameBytes frame_of(const LinkHello& hello) {
  FakePorts ports(1);
  send_hello(ports, {}, {{2}}, hello);
  return ports.take({}).front();
}

}  // namespace

TEST_CASE("links: a fabric with one way to everything and at most one switch sends no hellos") {
  CabledFabric fabric(GENERATE(star_fabric(3), parse_fabric("[[host]]\nname = 'h[0-2]'", "f")));
  fabric.run(1s);
  CHECK(fabric.frames_carried == 0);
  CHECK(fabric.at("h2").links().controller() == NodeId{0});
  CHECK(fabric.at("h2").monitor->transmit(fabric.now) == kNever);
}

TEST_CASE("links: all learn of a dead link after `link_timeout`, even if it is dead one way") {
  Fabric described = leaf_spine(2, 2, 2);
  const Duration timeout = described.link_timeout = GENERATE(as<Duration>(), 300ms, 600ms);
  CabledFabric fabric(described);
  fabric.run(GENERATE(200ms, 225ms));
  fabric.is_cut[2 * 5] = true;
  fabric.is_cut[2 * 5 + 1] = GENERATE(false, true);
  fabric.run(timeout * 5 / 6);
  require_all_know(fabric, {});
  fabric.run(timeout * 5 / 12);
  require_all_know(fabric, {5});
  fabric.cut(5, false);
  fabric.run(150ms);
  require_all_know(fabric, {});
}

TEST_CASE("links: the controller is the first switch that can be reached") {
  CabledFabric fabric(leaf_spine(2, 2, 2));
  const auto controller = [&] {
    return fabric.graph().name_of(fabric.at("h3").links().controller());
  };
  CHECK(controller() == "spine0");
  for (const auto& [dead, next] : {std::pair{"spine0", "spine1"}, {"spine1", "leaf1"}}) {
    fabric.kill(fabric.id(dead));
    fabric.run(750ms);
    CHECK(controller() == next);
  }
  fabric.boot(fabric.id("spine0"));
  fabric.run(50ms);
  CHECK(controller() == "spine0");
}

TEST_CASE("links: nodes that were suspended find no link dead") {
  CabledFabric fabric(leaf_spine(2, 2, 1));
  fabric.run(1s);
  fabric.now += 1h;
  fabric.run(1s);
  CHECK(fabric.at("leaf0").links().topology().version() == 0);
}

TEST_CASE("links: gossip converges after losses, cuts and restarts") {
  Random random(GENERATE(range(0U, 40U)));
  const Fabric file = tangled_fabric(random);
  CabledFabric fabric(file, random.next());
  fabric.loss = 0.4;
  for (int round = 0; round < 8; ++round) shake(fabric, random);

  // The first links form a tree over the switches, so cutting a later one causes no partition.
  fabric.is_cut.assign(fabric.is_cut.size(), false);
  std::vector<size_t> down;
  for (size_t link = file.switches.size() - 1;
       file.find_switch(file.links[link].ends[0]) != nullptr; ++link) {
    fabric.cut(link);
    down.push_back(link);
  }
  fabric.run(1s);
  fabric.loss = 0;
  fabric.run(1s);
  require_all_know(fabric, down);
  require_quiet(fabric);
}

TEST_CASE("links: a restarted host learns more records than one hello holds") {
  CabledFabric fabric(parse_fabric(leaf_spine_text(2, 1, 1) + "spine_link.count = 50", "f"));
  std::vector<size_t> down;
  for (size_t link = 3; link < 101; ++link) {
    fabric.cut(link);
    down.push_back(link);
  }
  fabric.run(1s);
  fabric.boot(fabric.id("h0"));
  fabric.run(350ms);
  require_all_know(fabric, down);
  require_quiet(fabric);
}

TEST_CASE("links: a bad hello is counted, and changes nothing") {
  CabledFabric fabric(leaf_spine(2, 2, 1));
  const DirectedLink link = fabric.graph().directed(2, 0);
  const auto end = static_cast<uint32_t>(link.index());
  const FrameBytes good = frame_of({end, 0, 1, {{{7, 1}}}});
  const auto changed = [&](size_t offset, uint8_t value) {
    FrameBytes frame = good;
    frame[kEthernetBytes + offset] = value;
    return frame;
  };
  const std::vector<std::pair<FrameBytes, Drop>> cases{
      {{good.begin(), good.begin() + 20}, Drop::kMalformed},
      {changed(0, 'X'), Drop::kNotWeir},
      {changed(2, 9), Drop::kWrongVersion},
      {changed(3, 100), Drop::kMalformed},
      {changed(23, 3), Drop::kBadHello},
      {frame_of({end + 2, 0, 1, {{{7, 1}}}}), Drop::kMiswired},
      {frame_of({end, 0, 2, {{{7, 1}, {12, 1}}}}), Drop::kMiswired}};
  CabledFabric::Machine& spine = fabric.at(link.to);
  for (const auto& [frame, reason] : cases) {
    spine.ports.tally = {};
    fabric.arrive(link, frame);
    CHECK(spine.ports.tally.dropped(reason) == 1);
  }
  CHECK(spine.links().topology().version() == 0);
  fabric.arrive(link, good);
  CHECK(links_down(spine.links().topology()) == std::vector<size_t>{3});
}

}  // namespace weir
