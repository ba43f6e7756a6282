// What routes and messages need of a node's keys, in a fabric that has any. See common/seal.
#pragma once

#include "common/crypto/tenant_key.h"
#include "common/packet/core.h"
#include "common/wire/header.h"

namespace weir {

struct Route;

class Guard {
 public:
  virtual ~Guard() = default;

  // The node must hold it.
  virtual TenantKey& key_of(TenantId tenant) = 0;
  virtual void send_control(Ports& ports, const Route& route, ConstBytes message) = 0;
  virtual void send_hello(Ports& ports, PortId port, Ipv4 neighbour, ConstBytes hello) = 0;
};

}  // namespace weir
