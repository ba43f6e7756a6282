// How the send path reaches a node's keys, in a fabric that has any. common/transport implements
// it.
#pragma once

#include "common/kernels/tenant_key.h"
#include "common/wire/engine.h"
#include "common/wire/header.h"

namespace weir {

struct Route;

class KeyProvider {
 public:
  virtual ~KeyProvider() = default;

  // The node must hold that tenant's key.
  virtual TenantKey& key_of(TenantId tenant) = 0;
  virtual void send_control(Ports& ports, const Route& route, ConstBytes message) = 0;
  virtual void send_hello(Ports& ports, PortId port, Ipv4 neighbour, ConstBytes hello) = 0;
};

}  // namespace weir
