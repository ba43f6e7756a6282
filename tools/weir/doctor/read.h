// Reads the facts of machine.h. A missing or damaged file gives an unknown Reading, not an error.
#pragma once

#include "tools/weir/doctor/machine.h"
#include "tools/weir/doctor/root.h"

namespace weir::doctor {

inline const Path kPciFolder = "/sys/bus/pci/devices";
inline const Path kNetFolder = "/sys/class/net";

Machine read_machine(const Root& root);
DeviceFile read_device_file(const Root& root, const Path& path);

Interface read_interface(const Root& root, const std::string& name);

// The PCI device's interfaces.
Strings interfaces_of(const Root& root, const std::string& address);
PciFunction read_function(const Root& root, const std::string& address);
Port read_port(const Root& root, const std::string& address);

}  // namespace weir::doctor
