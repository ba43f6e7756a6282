// A learning bridge for the frames that are not routed.
#pragma once

#include <vector>

#include "switch/datapath/queued_ports.h"

namespace weir {

class Bridge {
 public:
  struct Role {
    bool floods = true;
    bool listens = true;
  };

  explicit Bridge(QueuedPorts& ports);

  void set_role(PortId port, Role role) { roles_[index_of(port)] = role; }
  void forget_stations();

  void learn(const Mac& source, PortId port);
  void forward(PortId from, const Ethernet& ethernet, Packet frame);

 private:
  struct Station {
    Mac mac;
    PortId port{};
    bool known = false;
  };

  Station& station_for(const Mac& mac);
  void flood(PortId from, ConstBytes frame);

  QueuedPorts& ports_;
  std::vector<Role> roles_;
  // The MAC table is direct-mapped: a collision evicts an entry, which only costs a flood.
  std::vector<Station> stations_;
};

}  // namespace weir
