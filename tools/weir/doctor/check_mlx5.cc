// mlx5 is a bifurcated driver: DPDK shares the NIC with the kernel, through verbs.
#include <linux/capability.h>

#include "tools/weir/doctor/checks.h"
#include "tools/weir/doctor/shell.h"

namespace weir::doctor {
namespace {

void check_verbs(const Machine& machine, const Port& port, Section& out) {
  if (!machine.has_rdma_core) {
    out.fail("verbs", "libibverbs or libmlx5 is missing",
             {"Install rdma-core.", {"sudo apt install rdma-core ibverbs-providers"}});
  }
  if (!port.verbs) {
    return out.fail("verbs", "the port has no uverbs device",
                    {"Load the modules.", {"sudo modprobe -a ib_uverbs mlx5_ib"}});
  }
  if (machine.has_rdma_core) out.ok("verbs", "rdma-core and uverbs");
  check_files({*port.verbs}, out);
}

// Only a warning, since the daemon may be started with more capabilities than the doctor.
void check_capabilities(const Target& target, Section& out) {
  const Process& process = target.machine.process;
  if (!process.capabilities) return out.unknown("privilege", process.capabilities.problem);
  if (!process.lacks(CAP_NET_RAW) && !process.lacks(CAP_NET_ADMIN))
    return out.ok("privilege", "CAP_NET_RAW and CAP_NET_ADMIN");
  out.warn("privilege", "the node needs CAP_NET_RAW and CAP_NET_ADMIN, and this process lacks them",
           grant_capabilities(target, "cap_net_raw,cap_net_admin"));
}

Strings roce_off_commands(const Port& port) {
  if (!port.roce.enable_file.empty()) return {write_command(0, port.roce.enable_file)};
  const std::string handle = quote("pci/" + port.address);
  return {fmt::format("sudo devlink dev param set {} name enable_roce value false cmode driverinit",
                      handle),
          "sudo devlink dev reload " + handle};
}

void check_roce(const Target& target, const Port& port, Section& out) {
  if (target.fabric.udp_port != kRoceUdpPort)
    return out.ok("roce", fmt::format("does not take UDP port {}", target.fabric.udp_port));
  if (!port.roce.is_on) return out.unknown("roce", port.roce.is_on.problem);
  if (!*port.roce.is_on) return out.ok("roce", "off");
  out.fail("roce", fmt::format("on, so the NIC keeps UDP port {} from DPDK", kRoceUdpPort),
           {"Set another `udp_port` in the fabric file, or turn RoCE off, which ends RDMA on this "
            "port and restarts it.",
            roce_off_commands(port), route_caution(port)});
}

void check_sharing(const Port& port, Section& out) {
  for (const Interface& interface : port.interfaces) {
    if (interface.carries_routes.value != true) continue;
    out.warn("routes",
             interface.name + " carries routes of this machine, and a node takes all its frames",
             {"Move those routes to another interface, or give Weir another port or a virtual "
              "function."});
  }
}

}  // namespace

void check_mlx5(const Target& target, const Port& port, Section& out) {
  if (port.driver != "mlx5_core") {
    return out.fail(
        "driver",
        fmt::format("bound to {}, but mlx5 must stay on mlx5_core",
                    port.driver.empty() ? "no driver" : port.driver),
        {"Give it back to the kernel.", bind_commands(target.machine, "mlx5_core", port.address),
         route_caution(port)});
  }
  out.ok("driver", port.driver);
  check_verbs(target.machine, port, out);
  check_capabilities(target, out);
  check_roce(target, port, out);
  check_sharing(port, out);
}

}  // namespace weir::doctor
