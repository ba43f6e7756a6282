// The only memory that packet cores share without halting each other.
#pragma once

#include <atomic>
#include <cstdint>

#include "common/base/bytes.h"

namespace weir {

// A value with one writer at a time. Whoever reads it also sees all that was written before it.
template <class T>
class Published {
 public:
  Published() = default;
  // Only before it is shared.
  Published(const Published& other) : value_(other.get()) {}
  Published& operator=(const Published&) = delete;
  ~Published() = default;

  T get() const { return value_.load(std::memory_order_acquire); }
  // Returns whether it changed. If not, no reader loses the cache line.
  bool set(T value) {
    if (value_.load(std::memory_order_relaxed) == value) return false;
    value_.store(value, std::memory_order_release);
    return true;
  }

 private:
  std::atomic<T> value_{};
};

// For a byte whose other bits are other cores'.
inline void raise_bit(uint8_t& byte, unsigned bit) {
  std::atomic_ref(byte).fetch_or(static_cast<uint8_t>(1U << bit), std::memory_order_relaxed);
}

}  // namespace weir
