// The rules for a fabric's links. They form a tree with one link to each host, or, with no switch,
// join every host to every other: hosts forward nothing.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "common/fabric/fabric.h"

namespace weir {

class Wiring {
 public:
  struct Gap {
    std::string node;
    std::string text;
  };

  // The fabric has all its nodes.
  explicit Wiring(const Fabric& fabric) : fabric_(fabric) {}

  // Takes a link, or says what is wrong with it.
  std::optional<std::string> connect(const std::string& one, const std::string& other);

  // A node that cannot reach another.
  std::optional<Gap> find_gap() const;

 private:
  bool is_host(const std::string& name) const { return fabric_.find_host(name) != nullptr; }
  std::optional<std::string> connect_hosts(const std::string& one, const std::string& other);
  std::optional<Gap> find_gap_in_mesh() const;
  std::string part_of(std::string name) const;

  const Fabric& fabric_;
  std::map<std::string, std::string> joined_to_;  // towards the name of a connected part
  std::set<std::string> in_tree_;
  std::set<std::pair<std::string, std::string>> in_mesh_;
};

}  // namespace weir
