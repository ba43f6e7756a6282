#include <algorithm>
#include <charconv>
#include <map>
#include <optional>

#include "common/base/name.h"
#include "common/base/rank.h"
#include "common/base/units.h"
#include "common/fabric/fabric_file.h"
#include "common/fabric/name_range.h"
#include "common/fabric/node_names.h"
#include "common/fabric/wiring.h"
#include "common/wire/plan.h"

namespace weir {
namespace {

constexpr size_t kMaxNodeNameBytes = 64;
constexpr int64_t kMaxWeight = 1'000'000;
constexpr int64_t kMaxCpu = 1023;
constexpr double kLongestBurst = 10'000;
constexpr size_t kMostMeshedHosts = 33;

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

uint64_t parse_buffer_size(std::string_view text) {
  const uint64_t bytes = parse_size(text);
  if (bytes < (uint64_t{64} << 10) || bytes > (uint64_t{1} << 30)) {
    throw Error("'{}' is not from 64KiB to 1GiB", text);
  }
  return bytes;
}

LinkModel read_link_model(const TomlSection& section) {
  LinkModel model;
  section.read("rate", model.bits_per_second, parse_rate);
  section.read("delay", model.delay, parse_delay);
  section.read("loss", model.faults.loss, parse_probability);
  section.read("burst", model.faults.burst, parse_burst);
  section.read("duplicate", model.faults.duplicate, parse_probability);
  section.read("reorder", model.faults.reorder, parse_probability);
  section.read("corrupt", model.faults.corrupt, parse_probability);
  return model;
}

std::array<std::string, 2> read_devices(const TomlSection& section, size_t links) {
  const std::vector<std::string> ends = section.texts("ends");
  std::array<std::string, 2> devices;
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

class FabricReader {
 public:
  explicit FabricReader(TomlSection root) : root_(std::move(root)) {}

  Fabric read() {
    read_settings();
    for (const TomlSection& section : root_.sections("switch")) {
      section.allow_only(
          {"name", "pool", "window", "lanes", "buffer", "mac", "ip", "cpu", "polling"});
      for (const std::string& name : claim_node_names(section)) read_switch(section, name);
    }
    for (const TomlSection& section : root_.sections("host")) {
      section.allow_only({"name", "ranks", "pool", "mac", "ip", "cpu", "polling"});
      for (const std::string& name : claim_node_names(section)) read_host(section, name);
    }
    if (fabric_.hosts.empty()) root_.fail("host", "a fabric needs a [[host]]");
    Wiring wiring(fabric_);
    for (const TomlSection& section : root_.sections("link")) read_links(section, wiring);
    for (const TomlSection& section : root_.sections("tenant")) read_tenant(section);
    if (fabric_.links.empty() && fabric_.switches.size() <= 1) {
      add_default_links();
    } else if (const auto gap = wiring.find_gap()) {
      node_sections_.at(gap->node).fail("name", gap->text);
    }
    return fabric_;
  }

 private:
  void add_default_links() {
    if (fabric_.switches.empty() && fabric_.hosts.size() > kMostMeshedHosts) {
      root_.fail("host", fmt::format("at most {} hosts can all be linked to each other; add a "
                                     "[[switch]], or give each a [[link]] with one end",
                                     kMostMeshedHosts));
    }
    fabric_.add_default_links();
  }

  void read_settings() {
    int64_t version = kFabricVersion;
    root_.read_integer("version", version, 1, INT32_MAX);
    if (version != kFabricVersion) {
      root_.fail("version", fmt::format("the file has version {}, but this Weir reads only version "
                                        "{}; upgrade Weir",
                                        version, kFabricVersion));
    }
    // The last three are a scenario's, which only the simulator reads.
    root_.allow_only({"version", "mtu", "udp_port", "vdev", "flow_control", "policy", "seed",
                      "switch", "host", "link", "tenant", "job", "flow", "fault"});
    root_.read_integer("mtu", fabric_.mtu, kMinMtu, kMaxMtu);
    root_.read_integer("udp_port", fabric_.udp_port, 1, UINT16_MAX);
    root_.read_integer("seed", fabric_.seed, 0, INT64_MAX);
    root_.read_choice("vdev", fabric_.vdev, kVdevNames);
    root_.read_choice("flow_control", fabric_.flow_control, kFlowControlNames);
    root_.read_choice("policy", fabric_.policy, kPolicyNames);
  }

  void read_switch(const TomlSection& section, const std::string& name) {
    Switch& node = fabric_.add_switch(name);
    read_node(section, node);
    if (section.has("window"))
      section.read_integer("window", node.window_chunks.emplace(), 1, kMaxWindowChunks);
    section.read_integer("lanes", node.lanes, 1, kMaxSwitchLanes);
    section.read("buffer", node.buffer_bytes, parse_buffer_size);
  }

  void read_host(const TomlSection& section, const std::string& name) {
    Host& node = fabric_.add_host(name);
    read_node(section, node);
    section.read_integer("ranks", node.ranks, 1, kMaxRanks);
  }

  std::vector<std::string> claim_node_names(const TomlSection& section) {
    const std::string pattern = section.text("name").value_or("");
    std::vector<std::string> names = section.blame("name", [&] { return expand_names(pattern); });
    for (const std::string& name : names) claim_node_name(section, name);
    if (node_sections_.size() > kMostNodes) {
      section.fail("name", fmt::format("a fabric has at most {} nodes", kMostNodes));
    }
    return names;
  }

  void claim_node_name(const TomlSection& section, const std::string& name) {
    if (!is_valid_node_name(name)) {
      section.fail("name", fmt::format("a node needs a `name` of 1 to {} bytes, with no space, "
                                       "comma or slash, and no leading dot or dash",
                                       kMaxNodeNameBytes));
    }
    if (!node_sections_.emplace(name, section).second) {
      section.fail("name", fmt::format("two nodes are named '{}'", name));
    }
  }

  void read_node(const TomlSection& section, Node& node) {
    section.read("pool", node.pool_bytes, parse_pool_size);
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

  void read_links(const TomlSection& section, Wiring& wiring) {
    section.allow_only(
        {"ends", "rate", "delay", "loss", "burst", "duplicate", "reorder", "corrupt", "device"});
    const auto all_ends = read_link_ends(section, "ends", fabric_);
    for (const auto& [one, other] : all_ends) {
      if (const auto fault = wiring.connect(one, other)) section.fail("ends", *fault);
    }
    const LinkModel model = read_link_model(section);
    const auto devices = read_devices(section, all_ends.size());
    for (const auto& ends : all_ends) fabric_.links.push_back({ends, devices, model});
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
  std::map<std::string, TomlSection> node_sections_;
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

double parse_burst(std::string_view text) {
  double frames = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), frames);
  if (error == std::errc() && end == text.end() && frames >= 1 && frames <= kLongestBurst) {
    return frames;
  }
  throw Error("'{}' is not a number of frames from 1 to {}", text, kLongestBurst);
}

Fabric parse_fabric(std::string_view text, const std::string& file_name) {
  const toml::table root = parse_toml(text, file_name);
  return FabricReader({root, file_name, "the top level"}).read();
}

}  // namespace weir
