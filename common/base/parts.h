// The connected parts of a graph, as its edges are added (union-find).
#pragma once

#include <cstddef>
#include <numeric>
#include <vector>

namespace weir {

class Parts {
 public:
  explicit Parts(size_t items) : towards_(items) { std::iota(towards_.begin(), towards_.end(), 0); }

  // The same item for all of one part.
  size_t part_of(size_t item) {
    while (towards_[item] != item) item = towards_[item] = towards_[towards_[item]];
    return item;
  }

  // False if they were in one part already.
  bool join(size_t one, size_t other) {
    one = part_of(one);
    other = part_of(other);
    towards_[one] = other;
    return one != other;
  }

 private:
  std::vector<size_t> towards_;
};

}  // namespace weir
