// Writes a node's frames as pcapng: an interface per port, with direction and nanosecond times.
// The packet thread owns it. libpcap cannot write this format.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "common/os/files.h"
#include "common/packet/core.h"
#include "common/pcap/format.h"

namespace weir {


class CaptureWriter {
 public:
  // Appending starts a new section, so a restarted node adds to its earlier capture.
  CaptureWriter(const Path& path, bool append, const std::vector<std::string>& port_names);
  CaptureWriter(const CaptureWriter&) = delete;
  CaptureWriter& operator=(const CaptureWriter&) = delete;
  ~CaptureWriter() { flush(); }

  void record(PortId port, Direction direction, Time time, std::span<const ConstBytes> parts);

  // Writes whole blocks only. If the disk fails, it says so once and the node carries on.
  void flush();

 private:
  template <class T>
  void put(T value) {
    put_bytes(&value, sizeof value);
  }
  void put_bytes(const void* bytes, size_t size);
  void put_option(uint16_t code, const void* bytes, size_t size);
  void pad();
  void begin_block(uint32_t type);
  void end_block();

  Path path_;
  Descriptor file_;
  Duration wall_clock_offset_;
  std::string pending_;
  size_t block_start_ = 0;
};

}  // namespace weir
