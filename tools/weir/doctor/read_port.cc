// Reads a PCI device: its sysfs entries, its PMD, and for mlx5 whether RoCE is on.
#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <memory>

#include "tools/weir/doctor/read.h"

namespace weir::doctor {
namespace {

constexpr uint64_t kIntel = 0x8086;
constexpr uint64_t kMellanox = 0x15b3;
constexpr uint64_t kFirstMlx5 = 0x1011;

// Goes by PCI id, because a port that is bound to vfio-pci no longer shows its kernel driver.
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

// One for each version of DPDK that is installed.
std::vector<Path> pmd_folders(const Root& root) {
  std::vector<Path> folders;
  for (const Path parent : {"/usr/lib/x86_64-linux-gnu/dpdk", "/usr/lib64/dpdk",
                            "/usr/local/lib/x86_64-linux-gnu/dpdk", "/usr/local/lib64/dpdk"}) {
    for (const std::string& name : root.names(parent)) {
      if (name.starts_with("pmds-")) folders.push_back(parent / name);
    }
  }
  return folders;
}

// Each PMD embeds a C string of JSON, with `"pci_ids": [[vendor, device, …], …]` in decimal.
bool claims(std::string_view library, uint64_t vendor, uint64_t device) {
  constexpr std::string_view kMarker = "PMD_INFO_STRING=";
  const std::string entry = fmt::format("[{}, {},", vendor, device);
  for (size_t at = library.find(kMarker); at != std::string_view::npos;
       at = library.find(kMarker, at + 1)) {
    const std::string_view info = library.substr(at, library.find('\0', at) - at);
    if (info.find(entry) != std::string_view::npos) return true;
  }
  return false;
}

// The installed PMD that claims a PCI id, found without loading any. Empty text if none does.
Reading<std::string> find_pmd(const Root& root, uint64_t vendor, uint64_t device) {
  const std::vector<Path> folders = pmd_folders(root);
  if (folders.empty()) return {{}, "no folder dpdk/pmds-* is under /usr or /usr/local"};
  Reading<std::string> none{""};
  for (const Path& folder : folders) {
    for (const std::string& name : root.names(folder)) {
      // Packages name each library by its full version; shorter names are links to it.
      if (!name.starts_with("librte_net_") || split(name, ".").size() != 4) continue;
      const Reading<std::string> library = root.text(folder / name);
      if (!library) none = library;
      if (library && claims(*library, vendor, device)) return {name};
    }
  }
  return none;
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

// With RoCE off, the driver makes no table of GIDs.
std::optional<bool> has_gids(const Root& root, const std::string& address) {
  const Path folder = kPciFolder / address / "infiniband";
  const Strings devices = root.names(folder);
  if (devices.empty() || !root.has(folder / devices.front() / "ports/1")) return {};
  return root.has(folder / devices.front() / "ports/1/gids/0");
}

// The address is safe to pass to a shell, since parse_pci_address produced it.
Reading<bool> ask_devlink(const std::string& address) {
  const std::string command = fmt::format(
      "PATH=\"${{PATH:-/usr/bin}}:/usr/sbin:/sbin\" timeout 5 devlink dev param show pci/{} name "
      "enable_roce 2>&1",
      address);
  // NOLINTNEXTLINE(bugprone-command-processor)
  const std::unique_ptr<FILE, int (*)(FILE*)> pipe(::popen(command.c_str(), "r"), ::pclose);
  std::array<char, 512> bytes{};
  const size_t size = pipe ? std::fread(bytes.data(), 1, bytes.size(), pipe.get()) : 0;
  const std::string_view answer(bytes.data(), size);
  if (answer.find("value true") != std::string_view::npos) return {true};
  if (answer.find("value false") != std::string_view::npos) return {false};
  if (answer.empty()) return {{}, "sysfs does not say, and devlink gave no answer"};
  return {{}, fmt::format("sysfs does not say; devlink: {}", answer.substr(0, answer.find('\n')))};
}

// Whether RoCE is enabled on an mlx5 port.
Roce read_roce(const Root& root, const std::string& address) {
  const Path file = kPciFolder / address / "roce_enable";
  if (root.has(file)) return {root.read(file, parse_bool), file};
  // Prefer the GID table: devlink shows a new value even before the reload that applies it.
  if (const auto is_on = has_gids(root, address)) return {{is_on}};
  if (root.is_live()) return {ask_devlink(address)};
  return {{{}, "sysfs does not say, and devlink cannot be asked about a copy"}};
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
  port.max_pcie = read_pcie(root, folder, "max");
  port.group = read_group(root, address);
  if (port.driver != "mlx5_core") return port;
  if (const Strings verbs = root.names(folder / "infiniband_verbs"); !verbs.empty())
    port.verbs = read_device_file(root, Path("/dev/infiniband") / verbs.front());
  port.roce = read_roce(root, address);
  return port;
}

}  // namespace weir::doctor
