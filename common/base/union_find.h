// Union-find: tracks a graph's connected components ("parts") as edges are added.
#pragma once

#include <cstddef>
#include <numeric>
#include <vector>

namespace weir {

class UnionFind {
 public:
  explicit UnionFind(size_t items) : parent_(items) {
    std::iota(parent_.begin(), parent_.end(), 0);
  }

  // The representative of the item's component.
  size_t part_of(size_t item) {
    while (parent_[item] != item) item = parent_[item] = parent_[parent_[item]];
    return item;
  }

  // Merges two components. False if the items were already connected.
  bool join(size_t one, size_t other) {
    one = part_of(one);
    other = part_of(other);
    parent_[one] = other;
    return one != other;
  }

 private:
  std::vector<size_t> parent_;
};

}  // namespace weir
