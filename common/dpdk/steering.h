// Makes a device put lane l on queue l modulo their number, and Weir's other frames on queue 0.
// It is for speed only: a frame on the wrong queue is handed over. The main core does this.
#pragma once

#include <rte_ethdev.h>

#include <array>
#include <string_view>
#include <vector>

namespace weir {

enum class Steering : uint8_t { kFlow, kRss, kSender, kHandoff };
inline constexpr auto kSteeringNames =
    std::to_array<std::string_view>({"flow", "rss", "sender", "handoff"});

// For a port that has started. False, with no rule left behind, if it refuses any.
bool steer_by_flow(uint16_t port, uint16_t queues, uint16_t udp_port, bool is_tagged);

bool can_steer_by_rss(const rte_eth_dev_info& info);

// ice cannot be asked for a hash of the source port alone, and mlx5 adds the addresses to it. So
// this Toeplitz key has a single bit, which makes the port's last bits the table's index.
class RssPlan {
 public:
  RssPlan(const rte_eth_dev_info& info, uint16_t queues);

  // `conf` then points into this.
  void add_to(rte_eth_conf& conf);
  // For a port that has started. False if it refuses.
  bool install(uint16_t port) const;

  const std::vector<uint16_t>& table() const { return table_; }

 private:
  std::vector<uint8_t> key_;
  std::vector<uint16_t> table_;
};

}  // namespace weir
