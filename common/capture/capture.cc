#include "common/capture/capture.h"

#include "common/base/units.h"
#include "common/wire/ethernet.h"
#include "common/wire/flow.h"

namespace weir {
namespace {

constexpr size_t kStreamSegmentBytes = 1 << 20;
constexpr size_t kMaxWaitingBytes = 64 << 20;
constexpr size_t kSegmentsInRing = 16;
constexpr uint64_t kMaxRingsInFile = 16;
// Room for the frame that overfills a segment.
constexpr size_t kSlackBytes = 16 << 10;

bool is_lane_frame(ConstBytes head) {
  const auto ethernet = parse_ethernet(head);
  if (!ethernet || ethernet->type != kEtherTypeIpv4 ||
      head.size() < ethernet->size() + kIpv4Bytes + 2)
    return false;
  return load_be<uint16_t>(&head[ethernet->size() + kIpv4Bytes]) != kControlFlow;
}

}  // namespace

uint64_t parse_ring_size(std::string_view text) {
  const uint64_t bytes = parse_size(text);
  if (bytes < (uint64_t{256} << 10) || bytes > (uint64_t{16} << 30))
    throw Error("'{}' is not from 256KiB to 16GiB", text);
  return bytes;
}

Capture::Capture(CaptureTarget target, Description description, std::vector<std::string> port_names)
    : name_(std::move(target.name)),
      ring_bytes_(target.ring_bytes),
      segment_bytes_(ring_bytes_ > 0 ? ring_bytes_ / kSegmentsInRing : kStreamSegmentBytes),
      description_(std::move(description)),
      port_names_(std::move(port_names)),
      spool_(std::move(target.file), "the capture " + name_),
      frames_pending_(port_names_.size()),
      missed_unreported_(port_names_.size()),
      missed_in_section_(port_names_.size()),
      missed_idle_(port_names_.size()) {
  description_.has_every_turn &= ring_bytes_ == 0;
  if (ring_bytes_ == 0) pending_.add_section(description_, port_names_);
  flush();
}

void Capture::finish() {
  if (ring_bytes_ == 0 && !std::exchange(has_finished_, true)) {
    add_missed_counts(pending_);
    spool_.add(pending_.bytes);
  }
  spool_.finish();
}

void Capture::record(size_t port, Direction direction, Time time,
                     std::span<const ConstBytes> parts) {
  latest_ = time;
  if (pending_.bytes.size() + kSlackBytes / 2 >= segment_bytes_)
    ring_bytes_ > 0 ? rotate_ring() : flush();
  if (pending_.bytes.size() + kSlackBytes / 2 >= segment_bytes_) {
    ++missed_unreported_[port];
    ++missed_in_section_[port];
    ++missed_;
    return;
  }
  if (pending_.bytes.empty()) pending_.bytes.reserve(segment_bytes_ + kSlackBytes);
  pending_.add_frame(port, direction, time.time_since_epoch() + description_.clock_offset, parts,
                     std::exchange(missed_unreported_[port], 0));
  is_pending_idle_ = is_pending_idle_ && !is_lane_frame(parts.front());
  ++frames_pending_[port];
  ++frames_;
}

void Capture::flush() {
  if (ring_bytes_ == 0 && spool_.waiting_bytes() < kMaxWaitingBytes) spool_.add(pending_.bytes);
}

// Moves the pending blocks into the ring, which overwrites its oldest segment once it is full. But
// an idle segment replaces the idle one before it, or the heartbeats of a long hang would overwrite
// the frames that show its cause.
void Capture::rotate_ring() {
  Segment reused{{}, std::vector<uint64_t>(port_names_.size())};
  const bool stays_idle = is_pending_idle_ && !ring_.empty() && ring_.back().is_idle;
  if (stays_idle || ring_.size() + 1 == kSegmentsInRing) {
    reused = std::move(stays_idle ? ring_.back() : ring_.front());
    stays_idle ? ring_.pop_back() : ring_.pop_front();
    reused.bytes.clear();
    for (size_t port = 0; port < port_names_.size(); ++port) {
      (stays_idle ? missed_idle_ : missed_in_section_)[port] +=
          std::exchange(reused.frames[port], 0);
    }
  }
  std::swap(reused.bytes, pending_.bytes);
  std::swap(reused.frames, frames_pending_);
  reused.is_idle = std::exchange(is_pending_idle_, true);
  ring_.push_back(std::move(reused));
}

void Capture::add_missed_counts(Blocks& blocks) {
  for (size_t port = 0; port < port_names_.size(); ++port) {
    blocks.add_statistics(port, latest_.time_since_epoch() + description_.clock_offset,
                          std::exchange(missed_in_section_[port], 0),
                          std::exchange(missed_idle_[port], 0));
  }
}

void Capture::save() {
  if (ring_bytes_ == 0) return flush();
  if (ring_.empty() && pending_.bytes.empty()) return;
  Blocks start;
  start.add_section(description_, port_names_);
  add_missed_counts(start);
  ring_.push_front({std::move(start.bytes)});
  ring_.push_back({std::exchange(pending_.bytes, {})});
  for (Segment& segment : std::exchange(ring_, {})) {
    saved_bytes_ += segment.bytes.size();
    spool_.add(segment.bytes);
  }
  std::ranges::fill(frames_pending_, 0);
  is_pending_idle_ = true;
  ++saves_;
}

void Capture::save_for_failure() {
  if (saved_bytes_ < kMaxRingsInFile * ring_bytes_) save();
}

}  // namespace weir
