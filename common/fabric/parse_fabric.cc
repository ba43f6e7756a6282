#include <algorithm>
#include <map>
#include <set>

#include "common/base/name.h"
#include "common/base/rank.h"
#include "common/base/units.h"
#include "common/fabric/fabric_file.h"
#include "common/fabric/toml_section.h"
#include "common/wire/plan.h"

namespace weir {
namespace {

constexpr size_t kMaxNodeNameBytes = 64;
constexpr int64_t kMaxWeight = 1'000'000;
constexpr int64_t kMaxCpu = 1023;

// A node's name becomes a file name, and an item in comma-separated lists.
bool is_valid_node_name(std::string_view name) {
  return is_valid_name(name) && name.size() <= kMaxNodeNameBytes && !name.starts_with('.') &&
         !name.starts_with('-') && name.find_first_of("/, ") == std::string_view::npos;
}

Duration parse_delay(std::string_view text) {
  const Duration delay = parse_duration(text);
  if (delay > std::chrono::milliseconds(250)) {
    throw Error("'{}' is above the limit of 250ms; a number without a unit is seconds", text);
  }
  return delay;
}

class FabricReader {
 public:
  explicit FabricReader(TomlSection root) : root_(std::move(root)) {}

  Fabric read() {
    read_settings();
    for (const TomlSection& section : root_.sections("switch")) read_switch(section);
    for (const TomlSection& section : root_.sections("host")) read_host(section);
    if (fabric_.switches.empty()) root_.fail("switch", "a fabric needs a [[switch]]");
    if (fabric_.hosts.empty()) root_.fail("host", "a fabric needs a [[host]]");
    for (const TomlSection& section : root_.sections("link")) read_link(section);
    for (const TomlSection& section : root_.sections("tenant")) read_tenant(section);
    if (fabric_.links.empty() && fabric_.switches.size() == 1) {
      fabric_.link_hosts_to_controller();
    } else {
      check_connected();
    }
    return fabric_;
  }

 private:
  struct Place {
    TomlSection section;
    std::string joined_to;  // towards the name that stands for its connected part
    bool has_link = false;
  };

  void read_settings() {
    int64_t version = kFabricVersion;
    root_.read_integer("version", version, 1, INT32_MAX);
    if (version != kFabricVersion) {
      root_.fail("version", fmt::format("the file has version {}, but this Weir reads only version "
                                        "{}; upgrade Weir",
                                        version, kFabricVersion));
    }
    root_.allow_only(
        {"version", "mtu", "udp_port", "vdev", "seed", "switch", "host", "link", "tenant"});
    root_.read_integer("mtu", fabric_.mtu, kMinMtu, kMaxMtu);
    root_.read_integer("udp_port", fabric_.udp_port, 1, UINT16_MAX);
    root_.read_integer("seed", fabric_.seed, 0, INT64_MAX);
    root_.read_choice("vdev", fabric_.vdev, kVdevNames);
  }

  void read_switch(const TomlSection& section) {
    section.allow_only({"name", "pool", "window", "lanes", "mac", "ip", "cpu", "polling"});
    Switch& node = fabric_.add_switch(claim_node_name(section));
    read_node(section, node);
    section.read("pool", node.pool_bytes, parse_pool_size);
    if (section.has("window"))
      section.read_integer("window", node.window_chunks.emplace(), 1, kMaxWindowChunks);
    section.read_integer("lanes", node.lanes, 1, kMaxLanes);
  }

  void read_host(const TomlSection& section) {
    section.allow_only({"name", "ranks", "mac", "ip", "cpu", "polling"});
    Host& node = fabric_.add_host(claim_node_name(section));
    read_node(section, node);
    section.read_integer("ranks", node.ranks, 1, kMaxRanks);
  }

  std::string claim_node_name(const TomlSection& section) {
    const std::string name = section.text("name").value_or("");
    if (!is_valid_node_name(name)) {
      section.fail("name", fmt::format("a node needs a `name` of 1 to {} bytes, with no space, "
                                       "comma or slash, and no leading dot or dash",
                                       kMaxNodeNameBytes));
    }
    if (!places_.emplace(name, Place{section, name}).second) {
      section.fail("name", fmt::format("two nodes are named '{}'", name));
    }
    return name;
  }

  void read_node(const TomlSection& section, Node& node) {
    section.read("mac", node.address.mac, parse_mac);
    section.read("ip", node.address.ip, parse_ipv4);
    section.read_choice("polling", node.polling, kPollingNames);
    if (section.has("cpu")) section.read_integer("cpu", node.cpu.emplace(), 0, kMaxCpu);
    claim_address(section, "mac", to_string(node.address.mac), node.name);
    claim_address(section, "ip", to_string(node.address.ip), node.name);
  }

  void claim_address(const TomlSection& section, std::string_view key, const std::string& address,
                     const std::string& node) {
    const auto [owner, is_new] = address_owners_.emplace(address, node);
    if (is_new) return;
    section.fail(
        key, fmt::format("'{}' and '{}' both have the address {}", owner->second, node, address));
  }

  void read_link(const TomlSection& section) {
    section.allow_only(
        {"ends", "rate", "delay", "loss", "duplicate", "reorder", "corrupt", "device"});
    const std::vector<std::string> ends = section.texts("ends");
    if (ends.size() != 2) section.fail("ends", "`ends` must name exactly two nodes");
    connect(section, ends[0], ends[1]);

    Link& link = fabric_.links.emplace_back(Link{.ends = {ends[0], ends[1]}});
    section.read("rate", link.model.bits_per_second, parse_rate);
    section.read("delay", link.model.delay, parse_delay);
    section.read("loss", link.model.faults.loss, parse_probability);
    section.read("duplicate", link.model.faults.duplicate, parse_probability);
    section.read("reorder", link.model.faults.reorder, parse_probability);
    section.read("corrupt", link.model.faults.corrupt, parse_probability);
    if (const auto devices = section.section("device")) {
      devices->allow_only(ends);
      link.devices = {devices->text(ends[0]).value_or(""), devices->text(ends[1]).value_or("")};
    }
  }

  void connect(const TomlSection& section, const std::string& one, const std::string& other) {
    for (const std::string& name : {one, other}) {
      const auto place = places_.find(name);
      if (place == places_.end()) {
        section.fail("ends", fmt::format("no switch or host is named '{}'.{}", name,
                                         suggest(name, fabric_.node_names())));
      }
      if (std::exchange(place->second.has_link, true) && fabric_.find_host(name) != nullptr) {
        section.fail("ends", fmt::format("host '{}' already has a link; a host has one", name));
      }
    }
    if (fabric_.find_host(one) != nullptr && fabric_.find_host(other) != nullptr) {
      section.fail("ends", "one end of a link must be a switch");
    }
    if (part_of(one) == part_of(other)) {
      section.fail("ends", fmt::format("this link closes a loop through '{}' and '{}'; the links "
                                       "must form a tree",
                                       one, other));
    }
    places_.at(part_of(one)).joined_to = part_of(other);
  }

  std::string part_of(std::string name) const {
    while (places_.at(name).joined_to != name) name = places_.at(name).joined_to;
    return name;
  }

  void check_connected() const {
    const std::string& controller = fabric_.controller().name;
    for (const std::string& name : fabric_.node_names()) {
      if (part_of(name) == part_of(controller)) continue;
      places_.at(name).section.fail(
          "name", fmt::format("no path leads from '{}' to '{}'; add a [[link]]", name, controller));
    }
  }

  void read_tenant(const TomlSection& section) {
    section.allow_only({"name", "weight"});
    Tenant tenant{section.text("name").value_or("")};
    if (!is_valid_name(tenant.name)) {
      section.fail("name", fmt::format("a tenant needs a `name` of 1 to {} bytes", kMaxNameBytes));
    }
    if (std::ranges::count(fabric_.tenants, tenant.name, &Tenant::name) > 0) {
      section.fail("name", fmt::format("two tenants are named '{}'", tenant.name));
    }
    section.read_integer("weight", tenant.weight, 1, kMaxWeight);
    fabric_.tenants.push_back(tenant);
  }

  TomlSection root_;
  Fabric fabric_;
  std::map<std::string, Place> places_;
  std::map<std::string, std::string> address_owners_;
};

}  // namespace

uint64_t parse_pool_size(std::string_view text) {
  const uint64_t bytes = parse_size(text);
  if (bytes > kMaxPoolBytes) {
    throw Error("'{}' is above the largest pool, {}", text, format_size(kMaxPoolBytes));
  }
  return bytes;
}

Fabric parse_fabric(std::string_view text, const std::string& file_name) {
  const toml::table root = parse_toml(text, file_name);
  return FabricReader({root, file_name, "the top level"}).read();
}

}  // namespace weir
