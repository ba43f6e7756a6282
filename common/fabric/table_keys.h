// The keys that each table of the fabric file accepts.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace weir {

using Keys = std::vector<std::string>;

// The keys of the top level that are not tables.
inline constexpr auto kSettingKeys = std::to_array<std::string_view>(
    {"version", "mtu", "udp_port", "vdev", "flow_control", "policy", "stages", "seed", "pools",
     "partitions", "cipher", "frames_per_key", "congestion_control", "liveness", "link_timeout"});

// The keys of a link's `dscp` table, in the order of TrafficClass.
inline constexpr auto kDscpKeys = std::to_array<std::string_view>({"control", "lossless", "lossy"});

// The keys that a shorthand's tables accept too: those not specific to one node or link.
Keys switch_settings();
Keys host_settings();
Keys link_settings();

Keys switch_keys();
Keys host_keys();
Keys link_keys();
Keys tenant_keys();

// Like "[[switch]] or [[host]]". Empty if none of the four takes the key.
std::string tables_that_take(std::string_view key);

}  // namespace weir
