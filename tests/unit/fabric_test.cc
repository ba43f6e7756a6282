#include <catch2/catch.hpp>

#include "common/fabric/fabric_file.h"
#include "common/os/files.h"

namespace weir {
namespace {

using namespace std::chrono_literals;

const std::string kSmall = "version = 1\n[[switch]]\nname = \"s\"\n[[host]]\nname = \"h\"\n";
const std::string kHosts = "[[host]]\nname = 'a'\n[[host]]\nname = 'b'\n[[host]]\nname = 'c'\n";
const std::string kLink = kSmall + "[[link]]\nends = [\"h\", \"s\"]\n";

}  // namespace

TEST_CASE("what a fabric file leaves out has a working default") {
  const Fabric fabric = parse_fabric(kSmall, "f");
  CHECK(fabric.mtu == 9000);
  CHECK(fabric.controller().pool_bytes == 8 << 20);
  CHECK(to_string(fabric.controller().address.ip) == "198.18.0.1");
  CHECK(to_string(fabric.hosts[0].address.mac) == "02:57:c6:13:00:01");
  REQUIRE(fabric.links.size() == 1);
  CHECK(fabric.links[0].ends == std::array<std::string, 2>{"h", "s"});
}

TEST_CASE("every setting is read, and survives being written") {
  const Fabric fabric = parse_fabric(
      "\xef\xbb\xbfmtu = 1500\r\nudp_port = 5000\r\nvdev = 'memif'\r\nseed = 9\r\n"
      "pools = 'static'\npartitions = 3\n"
      "congestion_control = 'nscc'\nliveness = '1min'\nlink_timeout = '20ms'\n"
      "[[switch]]\nname = 'лист'\npool = '2 MiB'\nwindow = 8\nlanes = 2\ncpu = 3\npolling = "
      "'busy'\necn_min = '10KiB'\necn_max = '2MiB'\n"
      "[[host]]\nname = 'h\"0'\nranks = 4\nip = '198.19.7.7'\nmac = '02-00-00-00-00-0A'\n"
      "[[link]]\nends = ['h\"0', 'лист']\nrate = '1 Gbps'\ndelay = '5us'\nloss = '1%'\n"
      "duplicate = 0.1\nreorder = 1e-7\ncorrupt = 1\nburst = 2.5\ndevice.'лист' = '0000:3b:00.0'\n"
      "[[tenant]]\nname = 'vision'\nweight = 2\nquota = '1MiB'\n",
      "f");
  const Switch& leaf = fabric.switches[0];
  CHECK(std::tuple(fabric.mtu, fabric.udp_port, fabric.vdev, fabric.seed) ==
        std::tuple(1500, 5000, Vdev::kMemif, 9U));
  CHECK(std::tuple(leaf.pool_bytes, leaf.window_chunks, leaf.lanes, leaf.cpus.at(0),
                   leaf.polling) == std::tuple(2U << 20, 8, 2, 3U, Polling::kBusy));
  CHECK(std::tuple(fabric.congestion, fabric.liveness, fabric.link_timeout) ==
        std::tuple(Congestion::kNscc, 1min, 20ms));
  CHECK(std::tuple(leaf.ecn_min(), leaf.ecn_max()) == std::tuple(10U << 10, 2U << 20));
  CHECK(to_string(fabric.hosts[0].address.mac) == "02:00:00:00:00:0a");
  CHECK(fabric.links[0].model == LinkModel{1'000'000'000, 5us, {0.01, 0.1, 1e-7, 1, 2.5}});
  CHECK(fabric.links[0].devices[1] == "0000:3b:00.0");
  CHECK(fabric.tenants[0] == Tenant{"vision", 2, 1 << 20});
  CHECK(fabric.static_partitions() == 3);
  CHECK(parse_fabric(format_fabric(fabric), "copy") == fabric);
}

TEST_CASE("with no switch, hosts are linked to each other or to an ordinary network") {
  const Fabric mesh = parse_fabric(kHosts + "pool = '1M'", "f");
  CHECK(mesh.controller().name == "a");
  CHECK(mesh.hosts[2].pool_bytes == 1 << 20);
  CHECK(mesh.links.size() == 3);
  CHECK(parse_fabric(format_fabric(mesh), "copy") == mesh);

  std::string text = kHosts;
  for (const char host : {'a', 'b', 'c'}) {
    text += fmt::format("[[link]]\nends = ['{0}']\ndevice.{0} = '0000:3b:00.0'\n", host);
  }
  const Fabric outside = parse_fabric(text, "f");
  CHECK(outside.attachments("b").size() == 1);
  CHECK(parse_fabric(format_fabric(outside), "copy") == outside);
}

TEST_CASE("a range stands for many names, and links are dealt out in equal runs") {
  const Fabric fabric = parse_fabric(
      "[[switch]]\nname = 'top'\n[[switch]]\nname = 'leaf[0-1]'\npool = '0B'\n"
      "[[host]]\nname = 'h[08-10, 12]'\nranks = 2\n"
      "[[link]]\nends = ['h[08-10,12]', 'leaf[0-1]']\nrate = '1G'\n"
      "[[link]]\nends = ['top', 'leaf[0-1]']\n",
      "f");
  std::string links;
  for (const Link& link : fabric.links) links += link.ends[0] + '-' + link.ends[1] + ' ';
  CHECK(links == "h08-leaf0 h09-leaf0 h10-leaf1 h12-leaf1 top-leaf0 top-leaf1 ");
  CHECK(fabric.hosts[3].ranks == 2);
  CHECK(fabric.switches[2].pool_bytes == 0);
  CHECK(fabric.links[3].model.bits_per_second == 1'000'000'000);
  CHECK(parse_fabric(format_fabric(fabric), "copy") == fabric);
  CHECK(parse_fabric("[[host]]\nname = 'r[0-1]h[1-2]'", "f").node_names() ==
        std::vector<std::string>{"r0h1", "r0h2", "r1h1", "r1h2"});
}

TEST_CASE("a bad fabric file gets its file, line and cause") {
  const auto [text, line, cause] = GENERATE(table<std::string, int, std::string>({
      {"", 1, "needs a [[host]]"},
      {kHosts + "[[link]]\nends = ['a', 'b']", 6, "no link leads from 'c' to 'a'"},
      {kHosts + "[[link]]\nends = ['a', 'a']", 8, "closes a loop"},
      {kHosts + "[[link]]\nends = ['a']\ndevice.a = 'net_null0'", 4, "no path leads from 'b'"},
      {kHosts + "[[switch]]\nname = 's'\n[[link]]\nends = ['a', 'b']", 2,
       "no path leads from 'a' to 's'"},
      {kSmall + "[[link]]\nends = ['h', 's', 'h']", 7, "one or two"},
      {"version = 2\nnovelty = 1", 1, "upgrade Weir"},
      {"\n\nmtu = 100", 3, "from 1280 to 9600"},
      {"vdev = 'tap'", 1, "virtio or memif"},
      {"[switch]\nname = 's'", 1, "double brackets"},
      {"[[switch]]\nname = 's'\npol = '1M'", 3, "Did you mean 'pool'?"},
      {"[[switch]]\nname = 's'\nranks = 2", 3, "[[switch]]. It is a key of [[host]]. Known"},
      {"pool = '2M'", 1, "It is a key of [[switch]] or [[host]]."},
      {"[[switch]]\nname = 's'\npool = 'lots'", 3, "'lots' is not a size"},
      {"[[switch]]\nname = 's'\npool = 8", 3, "too small to hold a chunk"},
      {"[[switch]]\nname = 's'\npool = 2MiB", 3, "Error while parsing"},
      {"\n[[switch]]\npool = '1M'", 2, "needs a `name`"},
      {"[[switch]]\nname = '../s'", 2, "slash"},
      {"[[host]]\nname = 'h[3-1]'", 2, "bad range"},
      {"[[host]]\nname = 'h[0-3'", 2, "bad range"},
      {"[[host]]\nname = 'h[0..3]'", 2, "bad range"},
      {"[[host]]\nname = 'h[0-4000000000]'", 2, "more than 8192"},
      {"[[host]]\nname = 'h[0-1,1]'", 2, "two nodes are named 'h1'"},
      {"[[host]]\nname = 'h[0-1]'\nip = '198.19.7.7'", 3, "both have the address"},
      {"[[host]]\nname = 'h[0-4]'\n[[link]]\nends = ['h[0-2]', 'h[3-4]']", 4, "must divide"},
      {"\xff\xfev", 1, "invalid utf-8 sequence"},
      {kSmall + "[[host]]\nname = 's'", 7, "two nodes are named 's'"},
      {kSmall + "ranks = '2'", 6, "without quotes"},
      {kSmall + "ip = '198.18.0.1'", 6, "both have the address"},
      {kSmall + "ip = '198.18.0'", 6, "not an IPv4 address"},
      {kSmall + "[[link]]\nends = ['h', 's0']", 7, "no switch or host is named 's0'"},
      {kSmall + "[[link]]\nends = ['h']", 7, "exactly two"},
      {kSmall + "[[link]]\nrate = '1G'", 6, "needs `ends`"},
      {kLink + "loss = 5", 8, "not a probability"},
      {kLink + "burst = 0.5", 8, "frames from 1 to"},
      {kLink + "delay = 5", 8, "without a unit is seconds"},
      {kLink + "device.x = 'net_null0'", 8, "unknown key 'x'"},
      {kLink + "[[host]]\nname = 'lone'", 9, "no path leads from 'lone'"},
      {kLink + "count = 0", 8, "from 1 to 64"},
      {kLink + "count = 2\ndevice.h = 'net_null0'", 9, "cannot share a device"},
      {kLink + "[[host]]\nname = 'g'\n[[link]]\nends = ['g', 'h']", 9, "hosts forward nothing"},
      {kLink + "[[switch]]\nname = 'lone'", 9, "no path leads from 'lone' to 's'"},
      {kLink + "[[link]]\nends = ['s']\ndevice.s = 'a'\n[[link]]\nends = ['h']\ndevice.h = 'b'", 5,
       "two ways into the ordinary network"},
      {kLink + "[[link]]\nends = ['s', 's']", 9, "closes a loop"},
      {kLink + "[[tenant]]\nname = 't'\nweight = 0", 10, "from 1 to"},
      {kLink + "[[tenant]]\nname = 't'\nquota = 64", 10, "below the least quota"},
      {"pools = 'static'\n" + kSmall, 1, "need `partitions`, or a [[tenant]]"},
      {"congestion_control = 'reno'\n" + kSmall, 1, "dcqcn"},
      {"liveness = '200ms'\n" + kSmall, 1, "from 1s to 24 hours"},
      {"link_timeout = 0\n" + kSmall, 1, "from 1ms to 24 hours"},
      {"[[switch]]\nname = 's'\necn_min = '2MiB'\n[[host]]\nname = 'h'", 3, "above `ecn_max`"},
      {"partitions = 0\n" + kSmall, 1, "from 1 to"},
  }));
  CHECK_THROWS_WITH(parse_fabric(text, "my.toml"),
                    Catch::StartsWith(fmt::format("my.toml:{}: ", line)) && Catch::Contains(cause));
}

TEST_CASE("every example in config/ loads") {
  size_t examples = 0;
  for (const auto& entry : std::filesystem::directory_iterator(WEIR_SOURCE_DIR "/config")) {
    CHECK_NOTHROW(parse_fabric(read_file(entry.path()), entry.path()));
    ++examples;
  }
  CHECK(examples >= 3);
}

}  // namespace weir
