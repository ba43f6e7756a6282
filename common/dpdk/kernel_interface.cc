#include "common/dpdk/kernel_interface.h"

#include <sys/ioctl.h>
#include <sys/socket.h>

namespace weir {

KernelInterface::KernelInterface(std::string name, uint16_t mtu)
    : name_(std::move(name)),
      socket_(Descriptor::from(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0),
                               "cannot open a socket")) {
  ifreq answer{};
  if (!ask(SIOCGIFMTU, answer))
    throw Error("there is no interface '{}'; give `iface` one that `ip link` lists", name_);
  if (answer.ifr_mtu < mtu) {
    throw Error(
        "interface {0} has an MTU of {1}, but the fabric's is {2}; run `ip link set {0} mtu {2}`, "
        "or set `mtu = {1}`",
        name_, answer.ifr_mtu, mtu);
  }
}

bool KernelInterface::is_up() const {
  ifreq answer{};
  return ask(SIOCGIFFLAGS, answer) && (answer.ifr_flags & IFF_RUNNING) != 0;
}

bool KernelInterface::ask(unsigned long question, ifreq& answer) const {
  return name_.copy(answer.ifr_name, IFNAMSIZ - 1) == name_.size() &&
         ::ioctl(socket_.get(), question, &answer) == 0;
}

}  // namespace weir
