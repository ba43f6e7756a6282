#include <catch2/catch.hpp>

#include "common/fabric/fabric_file.h"
#include "common/transport/l2_translator.h"
#include "common/wire/arp.h"
#include "common/wire/hello.h"

namespace weir {
namespace {

using namespace std::chrono_literals;
using Frame = std::vector<uint8_t>;

constexpr Mac kAll{{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};
const std::string kNodes = "switch = [{name = 's'}]\nhost = [{name = 'a'}, {name = 'b'}]\n";

std::string way_out(std::string_view node, std::string_view keys) {
  return fmt::format("[[link]]\nends = ['{0}']\ndevice.{0} = 'net_null0'\n{1}\n", node, keys);
}

Fabric all_outside(std::string_view keys) {
  return parse_fabric(kNodes + way_out("s", keys) + way_out("a", keys) + way_out("b", keys), "f");
}

Mac real_mac(uint8_t number) { return {{0x0c, 0, 0, 0, 0, number}}; }

Frame udp_frame(const Address& from, const Address& to, uint8_t service = 26 << 2 | kEcnCapable,
                std::optional<uint16_t> tag = {}, uint16_t port = kRoceUdpPort) {
  const Ethernet ethernet{to.mac, from.mac, tag, kEtherTypeIpv4};
  Frame frame(ethernet.size() + kIpv4Bytes + 40, 0x5a);
  write_ethernet(frame.data(), ethernet);
  write_ipv4(&frame[ethernet.size()], {from.ip, to.ip, kProtocolUdp, service, 40});
  store_be(&frame[ethernet.size() + kIpv4Bytes + 2], port);
  return frame;
}

Frame arp_frame(const Mac& to, const Arp& arp) {
  Frame frame(kMinFrameBytes);
  write_ethernet(frame.data(), {to, arp.sender.mac, {}, kEtherTypeArp});
  write_arp(&frame[kEthernetBytes], arp);
  return frame;
}

// One end of a link, with two queues.
struct End {
  End(const Fabric& fabric, size_t link, uint8_t number)
      : translator(Segment(fabric, {link, 0}), real_mac(number), 2) {}

  Frame pass(L2Verdict (L2Translator::*way)(size_t, Bytes&), Frame frame, size_t queue) {
    frame.insert(frame.begin(), kVlanBytes, 0);
    const Frame before = frame;
    Bytes view = Bytes(frame).subspan(kVlanBytes);
    passage = (translator.*way)(queue, view);
    if (passage == L2Verdict::kPass) return {view.begin(), view.end()};
    CHECK(frame == before);
    return {};
  }
  Frame out(Frame frame, size_t queue = 0) {
    return pass(&L2Translator::outbound, std::move(frame), queue);
  }
  Frame in(Frame frame, size_t queue = 0) {
    return pass(&L2Translator::inbound, std::move(frame), queue);
  }
  void hear_of(const Address& station) {
    in(arp_frame(kAll, {.sender = station, .target = {.ip = station.ip}}));
    CHECK(passage == L2Verdict::kTaken);
  }
  // Advances the clock, and returns the ARP requests that are due, as "IP" or "IP@MAC".
  std::string asks_after(Duration time, size_t most = 8) {
    std::vector<ArpRequest> questions(most);
    questions.resize(translator.neighbours().poll_requests(now += time, questions));
    std::string text;
    for (const ArpRequest& each : questions)
      text += to_string(each.target) + (each.to ? "@" + to_string(*each.to) : "") + " ";
    return text;
  }

  L2Translator translator;
  L2Verdict passage = L2Verdict::kPass;
  Time now{};
};

}  // namespace

TEST_CASE("a link's L2 settings are read, and survive being written") {
  const Fabric fabric =
      all_outside("vlan = 7\ndscp = {lossless = 24, lossy = 0}\ngateway = '10.0.0.1'");
  CHECK(fabric.links[2].l2 == L2Config{7, {48, 24, 0}, true, parse_ipv4("10.0.0.1")});
  CHECK(parse_fabric(format_fabric(fabric), "copy") == fabric);
  CHECK(all_outside("arp = false").links[0].l2 == L2Config{});
}

TEST_CASE("a bad L2 setting gets its line and a remedy") {
  const auto [first, second, cause] = GENERATE(table<std::string, std::string, std::string>({
      {"", "vlan = 4095", "from 0 to 4094"},
      {"", "dscp = 26", "as a table, like"},
      {"", "dscp.lossy = 64", "from 0 to 63"},
      {"", "dscp.losy = 1", "Did you mean 'lossy'"},
      {"", "dscp.lossy = 48", "48 for both lossy and control"},
      {"", "arp = 'yes'", "true or false"},
      {"", "arp = true", "the link of 'a' has `arp`, but that of 's' has not"},
      {"arp = true", "arp = false", "the link of 's' has `arp`, but that of 'a' has not"},
      {"arp = true", "gateway = '10.0.0.1'", "the link of 'a' has `gateway`"},
      {"", "gateway = 'router'", "`gateway`: 'router'"},
      {"", "gateway = '198.18.0.1'", "is a node's address"},
      {"", "arp = false\ngateway = '10.0.0.1'", "remove `arp = false`"},
  }));
  CHECK_THROWS_WITH(parse_fabric(kNodes + way_out("s", first) + way_out("a", second), "f"),
                    Catch::Contains("f:10") && Catch::Contains(cause));
}

TEST_CASE("only a link with one end has a gateway") {
  CHECK_THROWS_WITH(parse_fabric(kNodes + "link = [{ends = ['a', 's'], gateway = '1.1.1.1'}]", "f"),
                    Catch::Contains("only a link with one end"));
}

TEST_CASE("a frame has the link's tag and DSCP on the wire, and neither after it") {
  const Fabric fabric = all_outside("vlan = 7\ndscp = {control = 26, lossless = 10, lossy = 0}");
  const Address a = fabric.hosts[0].address;
  const Address s = fabric.switches[0].address;
  const auto [standard, chosen, priority] =
      GENERATE(table<int, int, int>({{48, 26, 6}, {26, 10, 3}, {10, 0, 1}}));
  const int ecn = GENERATE(0, 2, 3);
  const Frame plain = udp_frame(a, s, static_cast<uint8_t>(standard << 2 | ecn));
  const Frame wire = End(fabric, 1, 1).out(plain);
  CHECK(wire == udp_frame(a, s, static_cast<uint8_t>(chosen << 2 | ecn),
                          static_cast<uint16_t>(priority << 13 | 7)));
  CHECK(End(fabric, 0, 0).in(wire) == plain);
}

TEST_CASE("an unknown DSCP is lossy, and other traffic keeps its own") {
  const Fabric fabric = all_outside("dscp.lossless = 24");
  const Address a = fabric.hosts[0].address;
  const Address s = fabric.switches[0].address;
  End end(fabric, 0, 0);
  CHECK(end.in(udp_frame(a, s, 26 << 2)) == udp_frame(a, s, 10 << 2));
  const Frame other = udp_frame(a, s, 26 << 2, {}, 53);
  CHECK(end.in(other) == other);
  CHECK(end.out(other) == other);
}

TEST_CASE("other VLANs stay out, and frames for the link itself have no tag") {
  const Fabric fabric = all_outside("vlan = 7");
  const Address a = fabric.hosts[0].address;
  End end(fabric, 0, 0);
  for (const auto tag : std::vector<std::optional<uint16_t>>{std::nullopt, 0, 8}) {
    end.in(udp_frame(a, a, 0, tag));
    CHECK(end.passage == L2Verdict::kForeignVlan);
  }
  end.out(udp_frame(a, a, 0, 8));
  CHECK(end.passage == L2Verdict::kForeignVlan);
  const Frame hello = udp_frame(a, {kHelloAddress, a.ip});
  CHECK(end.out(hello) == hello);
  CHECK(end.in(hello) == hello);
}

TEST_CASE("a frame that is cut short anywhere is left for the engine") {
  const Fabric fabric = all_outside("arp = true\ndscp.lossless = 24");
  const Address stranger{real_mac(9), parse_ipv4("10.0.0.9")};
  End end(fabric, 0, 0);
  for (Frame frame : {udp_frame(stranger, stranger), arp_frame(kAll, {.sender = stranger})}) {
    for (frame.resize(kEthernetBytes + 27); !frame.empty(); frame.pop_back()) {
      CHECK(end.in(frame) == frame);
      CHECK(end.out(frame) == frame);
    }
  }
}

TEST_CASE("ARP finds a peer, and engines see only the file's MACs") {
  const Fabric fabric = all_outside("arp = true");
  const Address a = fabric.hosts[0].address;
  const Address s = fabric.switches[0].address;
  const Address real_a{real_mac(1), a.ip};
  const Address real_s{real_mac(0), s.ip};
  End host(fabric, 1, 1);
  End node(fabric, 0, 0);
  host.out(udp_frame(a, s), 1);
  CHECK(host.passage == L2Verdict::kUnresolved);
  CHECK(host.asks_after(0s) == "198.18.0.1 ");

  Frame question(kMinFrameBytes, 0xee);
  host.translator.write_arp_request(question.data(), {s.ip});
  CHECK(question == arp_frame(kAll, {.sender = real_a, .target = {.ip = s.ip}}));
  CHECK(parse_ethernet(node.in(question))->source == a.mac);
  const Frame answer = node.out(arp_frame(a.mac, {true, s, real_a}));
  CHECK(answer == arp_frame(real_a.mac, {true, real_s, real_a}));
  host.in(answer);
  CHECK(host.passage == L2Verdict::kTaken);

  CHECK(host.asks_after(1s).empty());
  CHECK(host.out(udp_frame(a, s), 1) == udp_frame(real_a, real_s));
  CHECK(node.in(udp_frame(real_a, real_s), 1) == udp_frame(a, s));
}

TEST_CASE("a stranger is answered from the device's MAC") {
  const Fabric fabric = all_outside("arp = true");
  const Address s = fabric.switches[0].address;
  const Address stranger{real_mac(9), parse_ipv4("10.0.0.9")};
  End end(fabric, 0, 0);
  CHECK(end.in(udp_frame(stranger, {real_mac(0), s.ip})) == udp_frame(stranger, s));
  CHECK(end.out(udp_frame(s, stranger)) == udp_frame({real_mac(0), s.ip}, stranger));
}

TEST_CASE("a MAC is refreshed only while in use, and a silent peer is named until it is back") {
  const Fabric fabric = all_outside("arp = true");
  const Address s = fabric.switches[0].address;
  const Frame frame = udp_frame(fabric.hosts[0].address, s);
  End end(fabric, 1, 1);
  const auto asks_in_use = [&](Duration time) {
    CHECK(parse_ethernet(end.out(frame))->destination == real_mac(2));
    return end.asks_after(time);
  };
  end.hear_of({real_mac(2), s.ip});
  CHECK(end.asks_after(0s).empty());
  CHECK(end.asks_after(60s).empty());
  CHECK(asks_in_use(0s) == "198.18.0.1@0c:00:00:00:00:02 ");
  CHECK(asks_in_use(100ms).empty());
  for (int retry = 0; retry < 4; ++retry) {
    CHECK(end.translator.neighbours().complaint().empty());
    CHECK(asks_in_use(200ms) == "198.18.0.1 ");
  }
  CHECK_THAT(end.translator.neighbours().complaint(), Catch::Contains("switch s (198.18.0.1)"));

  end.hear_of({real_mac(3), s.ip});
  CHECK(end.asks_after(1s).empty());
  CHECK(end.translator.neighbours().complaint().empty());
  CHECK(parse_ethernet(end.out(frame, 1))->destination == real_mac(3));
}

TEST_CASE("a link that comes up is announced three times, and its peers are asked for in turn") {
  End end(all_outside("arp = true"), 1, 1);
  end.translator.neighbours().on_link_up();
  CHECK(end.asks_after(0s, 2) == "198.19.0.1 198.18.0.1 ");
  CHECK(end.asks_after(5ms) == "198.19.0.2 ");
  CHECK(end.asks_after(1s) == "198.19.0.1 ");
  CHECK(end.asks_after(1s) == "198.19.0.1 ");
  CHECK(end.asks_after(1s).empty());
}

TEST_CASE("nodes behind another gateway are reached through one's own") {
  const Fabric fabric =
      parse_fabric("switch = [{name = 's'}]\nhost = [{name = 'a'}, {name = 'b'}, {name = 'c'}]\n" +
                       way_out("a", "gateway = '10.0.0.1'") + way_out("b", "gateway = '10.0.0.1'") +
                       way_out("s", "gateway = '10.0.1.1'") + "[[link]]\nends = ['c', 's']",
                   "f");
  const Address a = fabric.hosts[0].address;
  End end(fabric, 0, 1);
  for (const Address& to : {fabric.switches[0].address, fabric.hosts[1].address})
    end.out(udp_frame(a, to));
  CHECK(end.asks_after(0s) == "198.19.0.2 10.0.0.1 ");
  end.hear_of({real_mac(7), parse_ipv4("10.0.0.1")});
  const Address c = fabric.hosts[2].address;
  CHECK(end.out(udp_frame(a, c)) == udp_frame({real_mac(1), a.ip}, {real_mac(7), c.ip}));
  CHECK(end.in(udp_frame({real_mac(7), c.ip}, {real_mac(1), a.ip})) == udp_frame(c, a));
}

}  // namespace weir
