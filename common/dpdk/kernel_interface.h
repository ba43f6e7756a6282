// The kernel's interface under a net_af_packet or net_pcap device. Those drivers report neither its
// link nor its MTU. The main core owns it.
#pragma once

#include <net/if.h>

#include <string>

#include "common/os/descriptor.h"

namespace weir {

class KernelInterface {
 public:
  // Throws an Error if there is no such interface, or its MTU is less.
  KernelInterface(std::string name, uint16_t mtu);

  bool is_up() const;

 private:
  bool ask(unsigned long question, ifreq& answer) const;

  std::string name_;
  Descriptor socket_;
};

}  // namespace weir
