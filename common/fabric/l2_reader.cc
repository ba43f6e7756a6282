#include "common/fabric/l2_reader.h"

#include <algorithm>

namespace weir {
namespace {

constexpr int64_t kLastVlan = 4094;
constexpr int64_t kLastDscp = 63;

void read_dscp(const TomlSection& section, L2Config& l2) {
  if (!section.has("dscp")) return;
  if (!section.has_table("dscp")) {
    section.fail("dscp",
                 "write `dscp` as a table, like dscp = {control = 48, lossless = 26, lossy = 10}");
  }
  const TomlSection table = *section.section("dscp");
  table.allow_only({kDscpKeys.begin(), kDscpKeys.end()});
  auto& dscp = l2.dscp;
  for (size_t traffic = 0; traffic < kTrafficClasses; ++traffic)
    table.read_integer(kDscpKeys[traffic], dscp[traffic], 0, kLastDscp);
  for (size_t traffic = 0; traffic < kTrafficClasses; ++traffic) {
    const size_t other = (traffic + 1) % kTrafficClasses;
    if (dscp[traffic] != dscp[other]) continue;
    section.fail("dscp", fmt::format("`dscp` is {} for both {} and {}; give each class its own",
                                     dscp[traffic], kDscpKeys[traffic], kDscpKeys[other]));
  }
}

void read_gateway(const TomlSection& section, const Fabric& fabric, Link& link) {
  if (!section.has("gateway")) return;
  if (link.ends[1] != kOutside) {
    section.fail("gateway",
                 "only a link with one end has a `gateway`; give each node its own [[link]]");
  }
  section.read("gateway", link.l2.gateway, parse_ipv4);
  const auto has_it = [&](const Node& node) { return node.address.ip == link.l2.gateway; };
  if (std::ranges::any_of(fabric.switches, has_it) || std::ranges::any_of(fabric.hosts, has_it))
    section.fail("gateway", "`gateway` is a node's address; give that of the subnet's router");
  link.l2.uses_arp = true;
}

// One node's frames would otherwise go to MACs that the others do not have.
void match_other_ways_out(const TomlSection& section, const Fabric& fabric, const Link& link) {
  const auto first =
      std::ranges::find_if(fabric.links, [](const Link& each) { return each.ends[1] == kOutside; });
  if (first == fabric.links.end()) return;
  const auto match = [&](std::string_view key, bool here, bool there) {
    if (here == there) return;
    section.fail(key,
                 fmt::format("the link of '{}' has `{}`, but that of '{}' has not; set it on "
                             "all links with one end, or on none",
                             (here ? link : *first).ends[0], key, (here ? *first : link).ends[0]));
  };
  match("gateway", link.l2.gateway.has_value(), first->l2.gateway.has_value());
  match("arp", link.l2.uses_arp, first->l2.uses_arp);
}

}  // namespace

void read_l2_config(const TomlSection& section, const Fabric& fabric, Link& link) {
  L2Config& l2 = link.l2;
  if (section.has("vlan")) section.read_integer("vlan", l2.vlan.emplace(), 0, kLastVlan);
  read_dscp(section, l2);
  read_gateway(section, fabric, link);
  section.read_flag("arp", l2.uses_arp);
  if (l2.gateway && !l2.uses_arp)
    section.fail("arp", "a `gateway` is found by ARP; remove `arp = false`");
  if (link.ends[1] == kOutside) match_other_ways_out(section, fabric, link);
}

}  // namespace weir
