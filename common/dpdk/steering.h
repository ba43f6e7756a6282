// RX steering: makes a device put lane l on queue l modulo the number of queues, and Weir's other
// frames on queue 0. This only affects speed, since a frame on the wrong queue is handed over to
// its core. The main core sets it up.
#pragma once

#include <rte_ethdev.h>

#include <array>
#include <string_view>
#include <vector>

namespace weir {

enum class Steering : uint8_t { kFlow, kRss, kSender, kHandoff };
inline constexpr auto kSteeringNames =
    std::to_array<std::string_view>({"flow", "rss", "sender", "handoff"});

// Adds rte_flow rules to a started port. If any is refused, removes all and returns false.
bool steer_by_flow(uint16_t port, uint16_t queues, uint16_t udp_port, bool is_tagged);

bool can_steer_by_rss(const rte_eth_dev_info& info);

// Steering by RSS on the UDP source port, which identifies the lane. Neither ice nor mlx5 hashes
// that port alone, so this Toeplitz key has one bit set, which makes the port's low bits the RETA
// index.
class RssPlan {
 public:
  RssPlan(const rte_eth_dev_info& info, uint16_t queues);

  // `conf` then points to this object's key.
  void add_to(rte_eth_conf& conf);
  // Programs the RETA of a started port. False if the PMD refuses.
  bool install(uint16_t port) const;

  const std::vector<uint16_t>& table() const { return table_; }

 private:
  std::vector<uint8_t> key_;
  std::vector<uint16_t> table_;
};

}  // namespace weir
