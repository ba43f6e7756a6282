// An in-memory port that costs the sender what a NIC would: it copies a frame's head and tail,
// references its body, and frees them later, as on TX completion. One thread at a time uses it.
#pragma once

#include <array>
#include <vector>

#include "common/base/fixed_queue.h"
#include "common/wire/engine.h"

namespace weir::lab {

// Reference-counted buffers. The one that was freed last is used next, as in a mempool's cache.
class alignas(64) BufferStack final : public Buffers {
 public:
  explicit BufferStack(size_t buffer_bytes) : bytes_(round_up(buffer_bytes, sizeof(Line))) {}

  Packet allocate() override {
    if (top_ == nullptr) grow();
    Line* const buffer = std::exchange(top_, top_->below);
    buffer->holders = 1;
    return {{reinterpret_cast<uint8_t*>(buffer + 1), bytes_}, buffer, *this};
  }
  void release(void* handle) override {
    auto* const buffer = static_cast<Line*>(handle);
    if (--buffer->holders == 0) buffer->below = std::exchange(top_, buffer);
  }
  Packet share(const Packet& packet) {
    ++static_cast<Line*>(packet.handle())->holders;
    return {packet.bytes(), packet.handle(), *this};
  }
  // Adds one slab of buffers.
  void grow();

 private:
  // The cache line before a buffer's bytes.
  struct alignas(64) Line {
    Line* below = nullptr;
    size_t holders = 0;
  };

  size_t bytes_;
  std::vector<std::vector<Line>> slabs_;
  Line* top_ = nullptr;
};

class alignas(64) MemoryPorts final : public Ports {
 public:
  // The port has room while fewer than `room` frames wait.
  MemoryPorts(BufferStack& buffers, size_t room) : buffers_(buffers), room_(room) {}

  Buffers& buffers() override { return buffers_; }
  Counters& counters() override { return counters_; }
  size_t count() const override { return 1; }
  bool has_room(PortId /*port*/) const override { return waiting() < room_; }
  void send(PortId port, Packet frame) override;
  void send_shared(PortId port, ConstBytes head, const Packet& body, ConstBytes tail) override;

  size_t waiting() const { return sent_ - taken_; }
  // Acts as the wire: dequeues the oldest frame, as a copy in the receiver's buffers.
  Packet take(Buffers& far_end);
  // Acts as TX completion: frees the frames that were taken.
  void reap();

 private:
  struct Frame {
    Packet body;
    size_t head_bytes = 0;
    size_t tail_bytes = 0;
    std::array<uint8_t, 224> ends;
  };

  Frame& next_frame();

  BufferStack& buffers_;
  size_t room_;
  Counters counters_;
  std::vector<Frame> frames_ = std::vector<Frame>(1024);
  size_t sent_ = 0;
  size_t taken_ = 0;
};

}  // namespace weir::lab
