#include "common/fabric/link_reader.h"

#include "common/base/units.h"
#include "common/fabric/fabric_file.h"
#include "common/fabric/l2_reader.h"
#include "common/fabric/name_range.h"
#include "common/fabric/node_names.h"
#include "common/fabric/table_keys.h"

namespace weir {
namespace {

constexpr int64_t kMostParallelLinks = 64;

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

void LinkReader::read_tier(const Shape::Tier& tier) {
  tier.settings.allow_only(link_settings());
  for (const LinkEnds& ends : tier.links) {
    const size_t first = fabric_.links.size();
    add(tier.settings, ends, {});
    for (size_t link = first; link < fabric_.links.size(); ++link) {
      shaped_.emplace(std::minmax(ends[0], ends[1]), link);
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
  section.read_integer("count", count, 1, kMostParallelLinks);
  refuse_shared_device(section, count);
  if (fabric_.links.size() + count > kMostLinks) {
    section.fail("count", fmt::format("a fabric has at most {} links", kMostLinks));
  }
  fabric_.links.insert(fabric_.links.end(), count, link);
}

bool LinkReader::amend(const TomlSection& section, const LinkEnds& ends, const LinkEnds& devices) {
  const auto [first, last] = shaped_.equal_range(std::minmax(ends[0], ends[1]));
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
