// The controller's way to the switches that aggregate: its own by a call, and the others in band.
#pragma once

#include "common/route/router.h"
#include "common/wire/control.h"

namespace weir {

class DataPlane {
 public:
  virtual ~DataPlane() = default;

  // Takes a message that `is_for_switch`, whose routes are ready for use.
  virtual control::Installed obey(const Control& message) = 0;
  virtual control::Installed state_of(Epoch epoch, uint16_t first_lane) const = 0;
  virtual bool has_room(const std::string& tenant, unsigned lanes) const = 0;
};

struct Switches {
  const Topology& topology;
  const Router& router;
  NodeId self{};
  DataPlane* own = nullptr;  // null in an agent
  Ports& ports;

  // The answer, if it needs no waiting for.
  std::optional<control::Installed> tell(NodeId node, const Control& message) const {
    if (node == self) return own->obey(message);
    send_control(ports, router.route_to(topology.address_of(node)), message);
    return {};
  }
};

}  // namespace weir
