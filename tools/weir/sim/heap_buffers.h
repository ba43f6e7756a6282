// Packet buffers on the heap, tracked so that checkers can see what a node is holding.
#pragma once

#include <map>
#include <memory>

#include "common/base/check.h"
#include "common/kernels/crc.h"
#include "common/wire/packet.h"

namespace weir::sim {

class HeapBuffers final : public Buffers {
 public:
  explicit HeapBuffers(size_t buffer_bytes) : buffer_bytes_(buffer_bytes) {}

  Packet allocate() override {
    // Poisoned, so that no code can rely on zeros or on an earlier frame's bytes.
    auto bytes = std::make_unique_for_overwrite<uint8_t[]>(buffer_bytes_);
    uint8_t* const data = bytes.get();
    std::memset(data, 0xa5, buffer_bytes_);
    live_.emplace(data, std::move(bytes));
    return {{data, buffer_bytes_}, data, *this};
  }

  void release(void* handle) override { check(live_.erase(handle) == 1, "a buffer is freed once"); }

  size_t in_use() const { return live_.size(); }

  // A hash of all live buffers' contents, independent of their addresses.
  uint64_t fingerprint() const {
    uint64_t sum = live_.size();
    for (const auto& [handle, bytes] : live_) sum += extend_crc(0, {bytes.get(), buffer_bytes_});
    return sum;
  }

 private:
  size_t buffer_bytes_;
  std::map<void*, std::unique_ptr<uint8_t[]>> live_;
};

}  // namespace weir::sim
