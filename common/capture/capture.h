// A node's capture of its own frames. They are either streamed to a file, or kept in a ring of the
// latest ones until that is saved. One packet core uses it at a time, and never blocks on the file.
#pragma once

#include "common/capture/blocks.h"
#include "common/capture/spool.h"

namespace weir {

struct CaptureTarget {
  Descriptor file;
  std::string name;
  uint64_t ring_bytes = 0;  // 0: no ring
};

// Throws an Error unless the text is a size within a ring's limits.
uint64_t parse_ring_size(std::string_view text);

class Capture {
 public:
  Capture(CaptureTarget target, Description description, std::vector<std::string> port_names);
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture() { finish(); }

  // Waits until the file is complete. Nothing may be recorded after this.
  void finish();

  void record(size_t port, Direction direction, Time time, std::span<const ConstBytes> parts);
  // Whether to record the poll loop's turns. Once a frame is missed, they cannot be replayed.
  bool records_turns() const { return description_.has_every_turn && missed_ == 0; }
  void end_turn(Time time, uint32_t unsent, std::span<const uint32_t> runs) {
    pending_.add_turn(time, unsent, runs);
  }
  // Hands the pending blocks to the writer thread. Does nothing with a ring.
  void flush();

  // Empties the ring into a new section of the file.
  void save();
  // Like `save`, but does nothing once the file has grown to many rings' worth.
  void save_for_failure();

  const std::string& name() const { return name_; }
  uint64_t ring_bytes() const { return ring_bytes_; }
  uint64_t frames() const { return frames_; }
  uint64_t missed() const { return missed_; }
  uint64_t saves() const { return saves_; }
  const Spool& spool() const { return spool_; }

 private:
  struct Segment {
    std::string bytes;
    std::vector<uint64_t> frames;  // by port
    bool is_idle = true;           // no lane's frames, only heartbeats and the like
  };

  void rotate_ring();
  void add_missed_counts(Blocks& blocks);

  std::string name_;
  uint64_t ring_bytes_;
  size_t segment_bytes_;
  Description description_;
  std::vector<std::string> port_names_;
  Spool spool_;
  Blocks pending_;
  std::deque<Segment> ring_;
  // By port.
  std::vector<uint64_t> frames_pending_;
  std::vector<uint64_t> missed_unreported_;  // not yet reported in a packet block
  std::vector<uint64_t> missed_in_section_;
  std::vector<uint64_t> missed_idle_;
  bool is_pending_idle_ = true;
  bool has_finished_ = false;
  Time latest_{};
  uint64_t frames_ = 0;
  uint64_t missed_ = 0;
  uint64_t saves_ = 0;
  uint64_t saved_bytes_ = 0;
};

}  // namespace weir
