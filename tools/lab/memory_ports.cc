#include "tools/lab/memory_ports.h"

#include <algorithm>

namespace weir::lab {

void BufferStack::grow() {
  constexpr size_t kBuffers = 256;
  // An odd number of lines spreads the buffers' heads over the cache's sets.
  const size_t lines = (1 + bytes_ / sizeof(Line)) | 1;
  std::vector<Line>& slab = slabs_.emplace_back(kBuffers * lines);
  for (size_t place = kBuffers; place-- > 0;)
    slab[place * lines].below = std::exchange(top_, &slab[place * lines]);
}

MemoryPorts::Frame& MemoryPorts::next_frame() {
  if (sent_ == frames_.size()) frames_.resize(2 * sent_);
  return frames_[sent_++];
}

void MemoryPorts::send(PortId /*port*/, Packet frame) {
  Frame& kept = next_frame();
  kept.body = std::move(frame);
  kept.head_bytes = kept.tail_bytes = 0;
}

void MemoryPorts::send_shared(PortId /*port*/, ConstBytes head, const Packet& body,
                              ConstBytes tail) {
  Frame& kept = next_frame();
  check(head.size() + tail.size() <= kept.ends.size(), "a frame's head and tail are short");
  kept.body = buffers_.share(body);
  kept.head_bytes = head.size();
  kept.tail_bytes = tail.size();
  copy_bytes(kept.ends.data(), head);
  copy_bytes(kept.ends.data() + head.size(), tail);
}

Packet MemoryPorts::take(Buffers& far_end) {
  const Frame& frame = frames_[taken_++];
  const ConstBytes ends(frame.ends);
  return join_to_packet(far_end, ends.first(frame.head_bytes), frame.body.bytes(),
                        ends.subspan(frame.head_bytes, frame.tail_bytes));
}

// Waiting frames move to the front, so that the same few entries are reused and stay in the cache.
void MemoryPorts::reap() {
  const std::span frames = std::span(frames_).first(sent_);
  if (taken_ == 0) return;
  for (Frame& frame : frames.first(taken_)) frame.body.reset();
  std::ranges::move(frames.subspan(taken_), frames.begin());
  sent_ -= std::exchange(taken_, 0);
}

}  // namespace weir::lab
