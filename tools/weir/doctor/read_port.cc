// A PCI device, from sysfs.
#include <algorithm>
#include <charconv>

#include "tools/weir/doctor/read.h"

namespace weir::doctor {
namespace {

constexpr uint64_t kIntel = 0x8086;
constexpr uint64_t kMellanox = 0x15b3;
constexpr uint64_t kFirstMlx5 = 0x1011;

// By id, because a port that is bound to vfio-pci no longer shows its kernel driver.
Family family_of(uint64_t vendor, uint64_t device) {
  if (vendor == kMellanox) return device >= kFirstMlx5 ? Family::kMlx5 : Family::kMlx4;
  using Range = std::pair<uint64_t, uint64_t>;
  // The gap at 0x1889 is the virtual function, which iavf drives.
  const std::vector<Range> ice{{0x124c, 0x124f}, {0x151d, 0x151d}, {0x1591, 0x1593},
                               {0x1599, 0x159b}, {0x1888, 0x1888}, {0x188a, 0x189a},
                               {0x579c, 0x579f}};
  const auto holds = [&](Range range) { return range.first <= device && device <= range.second; };
  return vendor == kIntel && std::ranges::any_of(ice, holds) ? Family::kIce : Family::kOther;
}

void identify(const Root& root, const Path& folder, Port& port) {
  const auto vendor = root.read(folder / "vendor", parse_hex);
  const auto device = root.read(folder / "device", parse_hex);
  if (!vendor || !device) {
    port.family.problem = vendor ? device.problem : vendor.problem;
    return;
  }
  port.family = {family_of(*vendor, *device)};
  port.id = fmt::format("{:04x}:{:04x}", *vendor, *device);
  port.pmd = find_pmd(root, *vendor, *device);
}

// "16.0 GT/s PCIe", or "8 GT/s" from older kernels.
std::optional<double> parse_speed(std::string_view text) {
  double speed = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), speed);
  const bool has_unit = std::string_view(end, text.end()).starts_with(" GT/s");
  return error == std::errc() && has_unit && speed > 0 && speed < 1000 ? std::optional(speed)
                                                                       : std::nullopt;
}

std::optional<uint64_t> parse_width(std::string_view text) {
  const auto lanes = parse_decimal(text);
  return lanes >= 1U && lanes <= 32U ? lanes : std::nullopt;
}

PcieLink read_pcie(const Root& root, const Path& folder, const std::string& which) {
  // A virtual function has no link of its own.
  const Path owner = root.has(folder / "physfn") ? folder / "physfn" : folder;
  return {root.read(owner / (which + "_link_speed"), parse_speed),
          root.read(owner / (which + "_link_width"), parse_width)};
}

Reading<std::optional<uint64_t>> read_numa_node(const Root& root, const Path& file) {
  const auto node = root.read(file, parse_decimal);
  if (!node && root.text(file).value != "-1") return {{}, node.problem};
  return {std::make_optional(node.value)};
}

std::optional<IommuGroup> read_group(const Root& root, const std::string& address) {
  IommuGroup group{.number = root.link_name(kPciFolder / address / "iommu_group")};
  if (group.number.empty()) return {};
  const Path folder = Path("/sys/kernel/iommu_groups") / group.number;
  group.is_no_iommu = root.text(folder / "name").value == "vfio-noiommu";
  for (const std::string& other : root.names(folder / "devices")) {
    if (other != address) group.others.push_back(read_function(root, other));
  }
  const std::string file = (group.is_no_iommu ? "/dev/vfio/noiommu-" : "/dev/vfio/") + group.number;
  group.files = {read_device_file(root, "/dev/vfio/vfio"), read_device_file(root, file)};
  return group;
}

}  // namespace

Strings interfaces_of(const Root& root, const std::string& address) {
  const Path folder = kPciFolder / address;
  // virtio puts a device of its own in between.
  for (const std::string& entry : root.names(folder)) {
    if (entry.starts_with("virtio")) return root.names(folder / entry / "net");
  }
  return root.names(folder / "net");
}

PciFunction read_function(const Root& root, const std::string& address) {
  PciFunction function{.address = address,
                       .class_code = root.read(kPciFolder / address / "class", parse_hex),
                       .driver = root.link_name(kPciFolder / address / "driver")};
  for (const std::string& name : interfaces_of(root, address))
    function.interfaces.push_back(read_interface(root, name));
  return function;
}

Port read_port(const Root& root, const std::string& address) {
  const Path folder = kPciFolder / address;
  Port port{read_function(root, address)};
  identify(root, folder, port);
  port.numa_node = read_numa_node(root, folder / "numa_node");
  port.pcie = read_pcie(root, folder, "current");
  port.best_pcie = read_pcie(root, folder, "max");
  port.group = read_group(root, address);
  if (port.driver != "mlx5_core") return port;
  if (const Strings verbs = root.names(folder / "infiniband_verbs"); !verbs.empty())
    port.verbs = read_device_file(root, Path("/dev/infiniband") / verbs.front());
  port.roce = read_roce(root, address);
  return port;
}

}  // namespace weir::doctor
