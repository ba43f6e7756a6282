// The free ranges of one region: a best-fit allocator that coalesces neighbours.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <set>

#include "common/base/bytes.h"

namespace weir {

class FreeList {
 public:
  explicit FreeList(size_t bytes) { insert(0, bytes); }

  // Returns the offset.
  std::optional<size_t> take(size_t bytes, size_t alignment) {
    for (auto hole = by_size_.lower_bound({bytes, 0}); hole != by_size_.end(); ++hole) {
      const auto [size, start] = *hole;
      const size_t offset = round_up(start, alignment);
      if (offset + bytes > start + size) continue;
      erase(by_start_.find(start));
      insert(start, offset - start);
      insert(offset + bytes, start + size - offset - bytes);
      return offset;
    }
    return {};
  }

  void give_back(size_t offset, size_t bytes) {
    size_t end = offset + bytes;
    if (const auto after = by_start_.find(end); after != by_start_.end()) end += erase(after);
    if (auto before = by_start_.lower_bound(offset); before != by_start_.begin()) {
      --before;
      if (before->first + before->second == offset) offset -= erase(before);
    }
    insert(offset, end - offset);
  }

 private:
  void insert(size_t start, size_t size) {
    if (size == 0) return;
    by_start_[start] = size;
    by_size_.emplace(size, start);
  }

  // Returns the hole's size.
  size_t erase(std::map<size_t, size_t>::iterator hole) {
    const auto [start, size] = *hole;
    by_size_.erase({size, start});
    by_start_.erase(hole);
    return size;
  }

  std::map<size_t, size_t> by_start_;
  std::set<std::pair<size_t, size_t>> by_size_;
};

}  // namespace weir
