// Reads the keys of a [[link]] that fit it to an ordinary Ethernet.
#pragma once

#include "common/fabric/fabric.h"
#include "common/fabric/toml_section.h"

namespace weir {

// In the order of TrafficClass.
inline constexpr auto kDscpKeys = std::to_array<std::string_view>({"control", "lossless", "lossy"});

// `fabric` has all its nodes, and the links before this one.
void read_l2_config(const TomlSection& section, const Fabric& fabric, Link& link);

}  // namespace weir
