// Names for the addresses and tenant ids in a capture.
#pragma once

#include <map>

#include "common/fabric/fabric.h"

namespace weir::inspect {

// Without a fabric, a node goes by its address.
class Names {
 public:
  Names() = default;
  explicit Names(const Fabric& fabric) : tenants_(fabric.tenants) {
    for (const Node& node : fabric.switches) add(node);
    for (const Node& node : fabric.hosts) add(node);
  }

  std::string of(Ipv4 address) const {
    return by_ip_.contains(address) ? by_ip_.at(address) : to_string(address);
  }
  std::string of(const Mac& mac) const {
    return by_mac_.contains(mac.bytes) ? by_mac_.at(mac.bytes) : to_string(mac);
  }
  // Empty if unknown.
  std::string of(TenantId tenant) const {
    return tenant == kNoTenant || index_of(tenant) > tenants_.size()
               ? ""
               : tenants_[index_of(tenant) - 1].name;
  }

 private:
  void add(const Node& node) {
    by_ip_[node.address.ip] = by_mac_[node.address.mac.bytes] = node.name;
  }

  std::map<Ipv4, std::string> by_ip_;
  std::map<decltype(Mac::bytes), std::string> by_mac_;
  std::vector<Tenant> tenants_;
};

}  // namespace weir::inspect
