// Reads a fabric's switches and hosts.
#pragma once

#include <map>

#include "common/fabric/fabric.h"
#include "common/fabric/shape.h"

namespace weir {

class NodeReader {
 public:
  explicit NodeReader(Fabric& fabric) : fabric_(fabric) {}

  // Call this first.
  void read_levels(const Shape& shape);

  // These change the nodes that a shorthand made, and add the others.
  void read_switches(const TomlSection& section);
  void read_hosts(const TomlSection& section);

  // Call this last: until then an address may change.
  void check_addresses() const;

  // The last one that spoke of the node.
  const TomlSection& section_of(const std::string& node) const { return sections_.at(node); }

 private:
  template <class T>
  T* find_shaped(const TomlSection& section, const std::string& name, std::span<T> shaped);
  std::string claim_name(const TomlSection& section, std::string name);

  Fabric& fabric_;
  std::map<std::string, TomlSection> sections_;
  size_t shaped_switches_ = 0;
  size_t shaped_hosts_ = 0;
};

}  // namespace weir
