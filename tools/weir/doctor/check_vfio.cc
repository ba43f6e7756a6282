// NICs that DPDK takes from the kernel: ice, and all others but NVIDIA's.
#include "tools/weir/doctor/checks.h"
#include "tools/weir/doctor/shell.h"

namespace weir::doctor {
namespace {

constexpr std::string_view kVfio = "vfio-pci";

bool is_on_uio(const Port& port) {
  return port.driver == "igb_uio" || port.driver == "uio_pci_generic";
}

Fix bind_to_vfio(const Machine& machine, const PciFunction& function) {
  return {"Bind it to vfio-pci. The kernel then loses its interface.",
          bind_commands(machine, std::string(kVfio), function.address), route_caution(function)};
}

void check_binding(const Machine& machine, const Port& port, Section& out) {
  if (port.driver == kVfio) return out.ok("driver", port.driver);
  if (is_on_uio(port)) {
    return out.warn("driver", port.driver + " works only for root, and leaves memory unprotected",
                    bind_to_vfio(machine, port));
  }
  out.fail("driver",
           fmt::format("bound to {}, but DPDK needs vfio-pci",
                       port.driver.empty() ? "no driver" : port.driver),
           bind_to_vfio(machine, port));
}

Fix enable_iommu(const Machine& machine) {
  return {fmt::format(
      "Turn {} on in the firmware, add `{}` to the kernel's command line, and reboot.",
      machine.is_amd ? "AMD-Vi" : "VT-d", machine.is_amd ? "iommu=pt" : "intel_iommu=on iommu=pt")};
}

// VFIO hands out whole groups, so no other member may be left to do DMA for the kernel.
bool blocks_group(const PciFunction& other) {
  const std::string& driver = other.driver;
  return !driver.empty() && !driver.ends_with("vfio_pci") && driver != kVfio &&
         driver != "pci-stub" && !other.is_bridge();
}

void check_group(const Machine& machine, const IommuGroup& group, Section& out) {
  if (std::ranges::none_of(group.others, blocks_group))
    return out.ok("iommu", "group " + group.number);
  for (const PciFunction& other : group.others) {
    if (!blocks_group(other)) continue;
    // Never advise unbinding what may be a disk controller. And mlx5 does not work under vfio-pci.
    const bool can_rebind = other.is_network() && !other.driver.starts_with("mlx");
    Fix fix{"Move the NIC to a slot with a group of its own, or turn ACS on in the firmware."};
    if (can_rebind) {
      fix = bind_to_vfio(machine, other);
      fix.advice = "Bind that one to vfio-pci too, or move the NIC to another slot.";
    }
    out.fail("iommu",
             fmt::format("group {} also holds {}, which {} drives", group.number, other.address,
                         other.driver),
             std::move(fix));
  }
}

void check_iommu(const Machine& machine, const Port& port, Section& out) {
  if (port.group && !port.group->is_no_iommu) return check_group(machine, *port.group, out);
  if (port.group || machine.allows_no_iommu) {
    out.warn("iommu", "no-IOMMU mode works only for root, and leaves memory unprotected",
             enable_iommu(machine));
  } else if (is_on_uio(port)) {
    out.warn("iommu", "off, and vfio-pci would need it", enable_iommu(machine));
  } else {
    out.fail("iommu", "off, but vfio-pci needs it", enable_iommu(machine));
  }
}

}  // namespace

void check_vfio(const Machine& machine, const Port& port, Section& out) {
  // First, because binding fails without it.
  check_iommu(machine, port, out);
  check_binding(machine, port, out);
  if (port.driver == kVfio && port.group) check_files(port.group->files, out);
}

void check_ice_package(const Machine& machine, const Device& device, Section& out) {
  Fix fix{"Install it, from Debian's non-free-firmware.",
          {"sudo apt install firmware-misc-nonfree"}};
  for (const std::string& path : machine.ice_packages) {
    if (path.ends_with(".pkg")) return out.ok("ddp", path);
    const char* const tool = path.ends_with(".xz") ? "xzcat" : "zstdcat";
    if (!path.ends_with(".xz") && !path.ends_with(".zst")) continue;
    fix = {"Unpack it: Debian's DPDK reads no compressed firmware.",
           {fmt::format("{} {} | sudo tee {} >/dev/null", tool, quote(path),
                        quote(path.substr(0, path.rfind('.'))))}};
  }
  if (std::ranges::count(split(device.arguments, ","), "safe-mode-support=1") > 0)
    return out.warn("ddp", "no ice.pkg, and safe mode has no RSS or flow steering", fix);
  out.fail("ddp", "no ice.pkg is in /lib/firmware/intel/ice/ddp, so the port cannot start", fix);
}

}  // namespace weir::doctor
