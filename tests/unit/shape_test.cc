#include <catch2/catch.hpp>

#include "tests/unit/fabrics.h"

namespace weir {
namespace {

using namespace std::chrono_literals;

const std::string kLeafSpine = leaf_spine_text(2, 2, 2);

std::string neighbours_of(const Fabric& fabric, std::string_view node) {
  std::string names;
  for (const auto [link, side] : fabric.attachments(node))
    names += fabric.links[link].ends[1 - side] + ' ';
  return names;
}

}  // namespace

TEST_CASE("shapes: a leaf-spine fabric has settings for each level") {
  const Fabric fabric =
      parse_fabric(kLeafSpine +
                       "leaf.pool = '1M'\nspine = { pool = '0B', buffer = '1M' }\nhost.ranks = 2\n"
                       "host_link.rate = '1G'\n[leaf_spine.spine_link]\ncount = 2\ndelay = '5us'",
                   "f");
  CHECK(fabric.node_names() ==
        std::vector<std::string>{"spine0", "spine1", "leaf0", "leaf1", "h0", "h1", "h2", "h3"});
  CHECK(neighbours_of(fabric, "leaf1") == "h2 h3 spine0 spine0 spine1 spine1 ");
  CHECK(std::tuple(fabric.switches[1].pool_bytes, fabric.switches[2].pool_bytes,
                   fabric.hosts[3].ranks) == std::tuple(0U, 1U << 20, 2U));
  CHECK(fabric.links.front().model == LinkModel{1'000'000'000});
  CHECK(fabric.links.back().model == LinkModel{0, 5us});
  CHECK(parse_fabric(format_fabric(fabric), "copy") == fabric);
}

TEST_CASE("shapes: every switch of a fat-tree has k ports") {
  const Fabric small = fat_tree(4);
  CHECK(small.controller().name == "core0");
  CHECK(neighbours_of(small, "leaf3") == "h6 h7 spine2 spine3 ");
  CHECK(neighbours_of(small, "spine3") == "leaf2 leaf3 core2 core3 ");
  CHECK(neighbours_of(small, "core2") == "spine1 spine3 spine5 spine7 ");

  const Fabric large = fat_tree(16);
  CHECK(std::tuple(large.hosts.size(), large.switches.size()) == std::tuple(1024U, 320U));
  for (const Switch& node : large.switches) REQUIRE(large.attachments(node.name).size() == 16);
  CHECK(parse_fabric(format_fabric(large), "copy") == large);
  CHECK(parse_fabric("[fat_tree]\nk = 4\npods = 2\nhosts_per_leaf = 5", "f").hosts.size() == 20);
}

TEST_CASE("shapes: other sections change what a shorthand made, or add to it") {
  const Fabric fabric = parse_fabric(
      kLeafSpine +
          "leaf.buffer = '1M'\nspine_link.delay = '5us'\n"
          "[[switch]]\nname = 'leaf[1-2]'\npool = '0B'\n"
          "[[host]]\nname = 'h0'\nip = '198.19.0.2'\n[[host]]\nname = 'h1'\nip = '198.19.0.1'\n"
          "[[link]]\nends = ['spine1', 'leaf[1-2]']\nrate = '1G'\n"
          "[[link]]\nends = ['leaf0', 'h0']\ndevice.h0 = 'nic'\n[[link]]\nends = ['h0', 'leaf2']",
      "f");
  const Switch& changed = *fabric.find_switch("leaf1");
  CHECK(std::tuple(changed.pool_bytes, changed.buffer_bytes) == std::tuple(0U, 1U << 20));
  CHECK(neighbours_of(fabric, "spine1") == "leaf0 leaf1 leaf2 ");
  CHECK(neighbours_of(fabric, "h0") == "leaf0 leaf2 ");
  CHECK(fabric.links[0].devices == std::array<std::string, 2>{"nic", ""});
  CHECK(fabric.links[7].model == LinkModel{1'000'000'000, 5us});
  CHECK(fabric.links[8].model == LinkModel{1'000'000'000});
}

TEST_CASE("shapes: a bad shorthand gets its file, line and cause") {
  const auto [text, line, cause] = GENERATE(table<std::string, int, std::string>({
      {"\n[leaf_spine]\nleaves = 2", 2, "[leaf_spine] needs `spines`"},
      {"[[leaf_spine]]\nleaves = 2", 1, "with single brackets"},
      {"[leaf-spine]", 1, "Did you mean 'leaf_spine'?"},
      {"[leaf_spine]\nleaves = 0", 2, "from 1 to"},
      {leaf_spine_text(200, 200, 1), 1, "makes 600 nodes and 40200 links"},
      {kLeafSpine + "spine = 2", 5, "one table, [leaf_spine.spine]"},
      {kLeafSpine + "leaf.pol = '1M'", 5, "in [leaf_spine.leaf]. Did you mean 'pool'?"},
      {kLeafSpine + "host.ip = '198.19.7.7'", 5, "unknown key 'ip'"},
      {kLeafSpine + "host_link.rate = 'fast'", 5, "`rate`: 'fast'"},
      {kLeafSpine + "core.pool = '1M'", 5, "unknown key 'core'"},
      {kLeafSpine + "[fat_tree]\nk = 4", 5, "not both"},
      {kLeafSpine + "[[host]]\nname = 'leaf0'", 6, "two nodes are named 'leaf0'"},
      {kLeafSpine + "[[switch]]\nname = 'spine2'", 6, "no path leads from 'spine2'"},
      {kLeafSpine + "[[host]]\nname = 'h0'\nip = '198.19.0.2'", 7, "both have the address"},
      {kLeafSpine + "[[link]]\nends = ['h0', 'leaf0']\ncount = 2", 7, "set `count` there"},
      {"[fat_tree]\nk = 5", 2, "must be even"},
      {"[fat_tree]\nk = 4\npods = 5", 3, "from 1 to 4"},
      {"[fat_tree]\nk = 32", 1, "makes 9472 nodes"},
  }));
  CHECK_THROWS_WITH(parse_fabric(text, "my.toml"),
                    Catch::StartsWith(fmt::format("my.toml:{}: ", line)) && Catch::Contains(cause));
}

}  // namespace weir
