// Catch2 2 has no skipped tests, so a skip is a warning, which every reporter prints.
#pragma once

#include <catch2/catch.hpp>
#include <string_view>
#include <vector>

namespace weir {

template <class Target>
std::vector<Target> runnable(std::vector<Target> targets) {
  std::erase_if(targets, [](const Target& target) {
    if (!target.runs_here) WARN("SKIPPED " << target.name << ": this CPU lacks it");
    return !target.runs_here;
  });
  REQUIRE_FALSE(targets.empty());
  return targets;
}

}  // namespace weir
