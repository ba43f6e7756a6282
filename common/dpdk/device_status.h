// What a port's entry in the status says of its device. The other cores must be halted.
#pragma once

#include <nlohmann/json.hpp>

#include "common/dpdk/device.h"

namespace weir {

inline void describe_device(nlohmann::json& port, const Device& device) {
  const DeviceDrops drops = device.drops();
  port["queues"] = device.queues();
  port["steering"] = device.steering();
  port["drops"] = {{"missed", drops.missed},
                   {"no_buffer", drops.no_buffer},
                   {"receive_errors", drops.receive_errors},
                   {"transmit_errors", drops.transmit_errors},
                   {"foreign_vlan", drops.foreign_vlan},
                   {"unresolved", drops.unresolved}};
}

}  // namespace weir
