// A packet: a view of bytes, and an opaque handle to the driver's buffer (under DPDK, an mbuf). The
// Packet owns the buffer, and its destructor frees it.
#pragma once

#include <cstdint>
#include <utility>

#include "common/base/bytes.h"

namespace weir {

class Packet;

class Buffers {
 public:
  virtual ~Buffers() = default;

  // Returns a view of a whole buffer, which fits the largest frame. Empty when none is free.
  virtual Packet allocate() = 0;
  virtual void release(void* handle) = 0;
};

class Packet {
 public:
  Packet() = default;
  Packet(Bytes bytes, void* handle, Buffers& owner)
      : bytes_(bytes), handle_(handle), owner_(&owner) {}
  Packet(Packet&& other) noexcept
      : bytes_(other.bytes_), handle_(other.disown()), owner_(other.owner_) {}
  Packet& operator=(Packet&& other) noexcept {
    void* const handle = other.disown();
    reset();
    bytes_ = other.bytes_;
    handle_ = handle;
    owner_ = other.owner_;
    return *this;
  }
  Packet(const Packet&) = delete;
  Packet& operator=(const Packet&) = delete;
  ~Packet() { reset(); }

  explicit operator bool() const { return handle_ != nullptr; }
  Bytes bytes() const { return bytes_; }
  uint8_t* data() const { return bytes_.data(); }
  size_t size() const { return bytes_.size(); }
  void* handle() const { return handle_; }

  void narrow(size_t offset, size_t size) { bytes_ = bytes_.subspan(offset, size); }

  // Unchecked: the buffer must have that much room after the view.
  void extend(size_t bytes) { bytes_ = {bytes_.data(), bytes_.size() + bytes}; }

  void reset() {
    if (handle_ != nullptr) owner_->release(disown());
  }

  // For drivers: releases ownership of the buffer to the caller.
  void* disown() { return std::exchange(handle_, nullptr); }

 private:
  Bytes bytes_;
  void* handle_ = nullptr;
  Buffers* owner_ = nullptr;
};

// Empty when no buffer is left or the bytes do not fit.
inline Packet join_to_packet(Buffers& buffers, ConstBytes head, ConstBytes body, ConstBytes tail) {
  const size_t size = head.size() + body.size() + tail.size();
  Packet packet = buffers.allocate();
  if (!packet || packet.size() < size) return {};
  packet.narrow(0, size);
  copy_bytes(packet.data(), head);
  copy_bytes(packet.data() + head.size(), body);
  copy_bytes(packet.data() + head.size() + body.size(), tail);
  return packet;
}

inline Packet copy_to_packet(Buffers& buffers, ConstBytes bytes) {
  return join_to_packet(buffers, bytes, {}, {});
}

}  // namespace weir
