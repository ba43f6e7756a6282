// Reads a fabric's links, once it has all its nodes.
#pragma once

#include <map>

#include "common/fabric/fabric.h"
#include "common/fabric/shape.h"

namespace weir {

class LinkReader {
 public:
  explicit LinkReader(Fabric& fabric) : fabric_(fabric) {}

  void read_tier(const Shape::Tier& tier);

  // A [[link]] changes the links that a shorthand made between its ends, or else adds its own.
  void read_section(const TomlSection& section);

 private:
  void add(const TomlSection& section, const LinkEnds& ends, const LinkEnds& devices);
  bool amend(const TomlSection& section, const LinkEnds& ends, const LinkEnds& devices);

  Fabric& fabric_;
  std::multimap<std::pair<std::string, std::string>, size_t> shaped_;  // by their sorted ends
};

}  // namespace weir
