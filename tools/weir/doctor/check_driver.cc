// What every NIC needs: an installed PMD, the right kernel driver, and access to its device files.
#include "tools/weir/doctor/checks.h"
#include "tools/weir/doctor/shell.h"

namespace weir::doctor {

void check_pmd(const Port& port, Section& out) {
  if (!port.pmd) return out.unknown("pmd", port.pmd.problem);
  if (!port.pmd->empty()) return out.ok("pmd", *port.pmd);
  const char* package = "librte-meta-allpmds";
  if (*port.family == Family::kMlx5) package = "librte-net-mlx5-23";
  if (*port.family == Family::kIce) package = "librte-net-ice23";
  out.fail("pmd", "no installed DPDK driver claims " + port.id,
           {"Install it. If it is there already, this DPDK does not support the NIC.",
            {fmt::format("sudo apt install {}", package)}});
}

void check_files(const std::vector<DeviceFile>& files, Section& out) {
  for (const DeviceFile& file : files) {
    if (!file.exists) {
      return out.fail("access", file.path + " is missing",
                      {fmt::format("In a container, pass it in, as with Docker's --device {}.",
                                   quote(file.path))});
    }
    if (!file.is_usable) return out.unknown("access", file.is_usable.problem);
    if (!*file.is_usable) {
      return out.fail(
          "access", "this user may not open " + file.path,
          {"Take it, or run the node as root.",
           {"sudo chown \"$(id -u)\" " + quote(file.path), "sudo chmod u+rw " + quote(file.path)}});
    }
  }
  out.ok("access", "this user may open " + files.back().path);
}

std::string route_caution(const PciFunction& function) {
  const std::string& driver = function.driver;
  const bool is_the_kernels =
      !driver.empty() && driver != "vfio-pci" && driver.find("uio") == std::string::npos;
  if (is_the_kernels && function.interfaces.empty())
    return "Its interface may carry routes in another network namespace. Check there first.";
  std::string caution;
  for (const Interface& interface : function.interfaces) {
    const Reading<bool>& is_routed = interface.carries_routes;
    if (is_routed.value == false) continue;
    caution = fmt::format(
        "{} {} routes of this machine, so this can cut you off. Move them to another interface "
        "first.",
        interface.name, is_routed ? "carries" : "may carry");
    if (is_routed) break;
  }
  return caution;
}

Strings bind_commands(const Machine& machine, const std::string& driver,
                      const std::string& address) {
  Strings commands{"sudo modprobe " + driver,
                   fmt::format("sudo dpdk-devbind.py --bind={} {}", driver, quote(address))};
  if (!machine.has_devbind) commands.insert(commands.begin(), "sudo apt install dpdk");
  return commands;
}

Fix grant_capabilities(const Target& target, std::string_view names) {
  const char* const daemon = target.is_host() ? "weir-agent" : "weir-switch";
  return {"Run the node as root, or give its program the capabilities, unless it has them.",
          {fmt::format("sudo setcap {}+ep \"$(command -v {} || echo build/{})\"", names, daemon,
                       daemon)}};
}

}  // namespace weir::doctor
