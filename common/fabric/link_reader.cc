// Reads [[link]], and the links of a shorthand.
#include <algorithm>

#include "common/base/units.h"
#include "common/fabric/fabric_file.h"
#include "common/fabric/name_range.h"
#include "common/fabric/node_names.h"
#include "common/fabric/readers.h"
#include "common/fabric/table_keys.h"

namespace weir {
namespace {

constexpr int64_t kMaxParallelLinks = 64;
constexpr int64_t kMaxVlan = 4094;
constexpr int64_t kMaxDscp = 63;

Duration parse_delay(std::string_view text) {
  const Duration delay = parse_duration(text);
  if (delay > std::chrono::milliseconds(250)) {
    throw Error("'{}' is above the limit of 250ms; a number without a unit is seconds", text);
  }
  return delay;
}

void read_model(const TomlSection& section, LinkModel& model) {
  section.read("rate", model.bits_per_second, parse_rate);
  section.read("delay", model.delay, parse_delay);
  section.read("loss", model.faults.loss, parse_probability);
  section.read("burst", model.faults.burst, parse_burst);
  section.read("duplicate", model.faults.duplicate, parse_probability);
  section.read("reorder", model.faults.reorder, parse_probability);
  section.read("corrupt", model.faults.corrupt, parse_probability);
}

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
    table.read_integer(kDscpKeys[traffic], dscp[traffic], 0, kMaxDscp);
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

// All links to the outside must agree on `arp` and `gateway`. Otherwise one node would send to MACs
// that the others do not use.
void check_matches_other_outside_links(const TomlSection& section, const Fabric& fabric,
                                       const Link& link) {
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

// `fabric` has all its nodes, and the links before this one.
void read_l2_config(const TomlSection& section, const Fabric& fabric, Link& link) {
  L2Config& l2 = link.l2;
  if (section.has("vlan")) section.read_integer("vlan", l2.vlan.emplace(), 0, kMaxVlan);
  read_dscp(section, l2);
  read_gateway(section, fabric, link);
  section.read_flag("arp", l2.uses_arp);
  if (l2.gateway && !l2.uses_arp)
    section.fail("arp", "a `gateway` is found by ARP; remove `arp = false`");
  if (link.ends[1] == kOutside) check_matches_other_outside_links(section, fabric, link);
}

LinkEnds read_devices(const TomlSection& section, size_t links) {
  const std::vector<std::string> ends = section.texts("ends");
  LinkEnds devices;
  if (const auto table = section.section("device")) {
    table->allow_only(ends);
    for (size_t side = 0; side < ends.size(); ++side) {
      devices[side] = table->text(ends[side]).value_or("");
      if (devices[side].empty() || expand_names(ends[side]).size() == links) continue;
      table->fail(ends[side], fmt::format("'{}' would use one device for several links; give each "
                                          "its own [[link]]",
                                          ends[side]));
    }
  }
  if (ends.size() == 1 && devices[0].empty()) {
    section.fail("ends", "`ends` must name exactly two nodes, or one that has a `device`");
  }
  return devices;
}

void refuse_shared_device(const TomlSection& section, size_t parallel_links) {
  if (parallel_links == 1 || !section.has("device")) return;
  section.fail("device", "parallel links cannot share a device; give each its own [[link]]");
}

}  // namespace

void LinkReader::read_tier(const Shorthand::Tier& tier) {
  tier.settings.allow_only(link_settings());
  for (const LinkEnds& ends : tier.links) {
    const size_t first = fabric_.links.size();
    add(tier.settings, ends, {});
    for (size_t link = first; link < fabric_.links.size(); ++link) {
      shorthand_links_.emplace(std::minmax(ends[0], ends[1]), link);
    }
  }
}

void LinkReader::read_section(const TomlSection& section) {
  section.allow_only(link_keys());
  const std::vector<LinkEnds> all_ends = read_link_ends(section, "ends", fabric_);
  const LinkEnds devices = read_devices(section, all_ends.size());
  for (const LinkEnds& ends : all_ends) {
    if (ends[0] == ends[1]) {
      section.fail("ends", fmt::format("this link closes a loop from '{}' to itself", ends[0]));
    }
    if (!amend(section, ends, devices)) add(section, ends, devices);
  }
}

void LinkReader::add(const TomlSection& section, const LinkEnds& ends, const LinkEnds& devices) {
  Link link{ends, devices};
  size_t count = 1;
  read_model(section, link.model);
  read_l2_config(section, fabric_, link);
  section.read_integer("count", count, 1, kMaxParallelLinks);
  refuse_shared_device(section, count);
  if (fabric_.links.size() + count > kMaxFabricLinks) {
    section.fail("count", fmt::format("a fabric has at most {} links", kMaxFabricLinks));
  }
  fabric_.links.insert(fabric_.links.end(), count, link);
}

bool LinkReader::amend(const TomlSection& section, const LinkEnds& ends, const LinkEnds& devices) {
  const auto [first, last] = shorthand_links_.equal_range(std::minmax(ends[0], ends[1]));
  if (first == last) return false;
  if (section.has("count")) {
    section.fail("count",
                 fmt::format("the shorthand links '{}' and '{}' already; set `count` there",
                             ends[0], ends[1]));
  }
  refuse_shared_device(section, static_cast<size_t>(std::distance(first, last)));
  for (auto entry = first; entry != last; ++entry) {
    Link& link = fabric_.links[entry->second];
    read_model(section, link.model);
    read_l2_config(section, fabric_, link);
    for (size_t side = 0; side < 2; ++side) {
      if (!devices[side].empty()) link.devices[link.ends == ends ? side : 1 - side] = devices[side];
    }
  }
  return true;
}

}  // namespace weir
