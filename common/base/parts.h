// The connected parts of a graph, as its edges are added (union-find).
#pragma once

#include <cstddef>
#include <numeric>
#include <vector>

namespace weir {

class Parts {
 public:
  explicit Parts(size_t items) : parent_(items) { std::iota(parent_.begin(), parent_.end(), 0); }

  // The same item for all of one part.
  size_t part_of(size_t item) {
    while (parent_[item] != item) item = parent_[item] = parent_[parent_[item]];
    return item;
  }

  // False if they were in one part already.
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
