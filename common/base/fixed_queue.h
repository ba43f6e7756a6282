// A ring-buffer FIFO for the packet path. It allocates only when it is made, or when a `_growing`
// call finds it full. One thread owns it.
#pragma once

#include <bit>
#include <cstddef>
#include <utility>
#include <vector>

#include "common/base/check.h"

namespace weir {

template <class T>
class FixedQueue {
 public:
  explicit FixedQueue(size_t min_capacity)
      : items_(std::bit_ceil(min_capacity)), mask_(items_.size() - 1) {}

  size_t capacity() const { return mask_ + 1; }
  size_t size() const { return tail_ - head_; }
  bool empty() const { return tail_ == head_; }
  bool full() const { return size() == capacity(); }

  T& operator[](size_t position) { return items_[(head_ + position) & mask_]; }
  const T& operator[](size_t position) const { return items_[(head_ + position) & mask_]; }
  T& front() { return (*this)[0]; }
  const T& front() const { return (*this)[0]; }

  void push(T item) {
    check(!full(), "a fixed queue has room");
    items_[tail_++ & mask_] = std::move(item);
  }

  // For a queue that the caller bounds, and that is usually far below that bound.
  void push_growing(T item) { add_growing() = std::move(item); }
  // Like `push_growing`, but returns the new item for the caller to fill in place.
  T& add_growing() {
    if (full()) [[unlikely]]
      grow();
    return items_[tail_++ & mask_];
  }

  T pop() {
    check(!empty(), "a fixed queue has an item");
    return std::move(items_[head_++ & mask_]);
  }

  // Pops items that own nothing.
  void skip(size_t count) { head_ += count; }

 private:
  [[gnu::noinline]] void grow() {
    FixedQueue larger(4 * capacity());
    while (!empty()) larger.push(pop());
    *this = std::move(larger);
  }

  std::vector<T> items_;
  size_t mask_;
  size_t head_ = 0;
  size_t tail_ = 0;
};

}  // namespace weir
