// Builds the blocks of a pcapng file, with an interface for each port and times in nanoseconds.
// libpcap cannot write this format.
#pragma once

#include <span>
#include <string>

#include "common/base/bytes.h"
#include "common/capture/description.h"
#include "common/capture/format.h"

namespace weir {

class Blocks {
 public:
  void add_section(const Description& description, std::span<const std::string> port_names);
  // `missed` counts the port's frames that were not captured since its previous one in the file.
  void add_frame(size_t port, Direction direction, Duration time, std::span<const ConstBytes> parts,
                 uint64_t missed = 0);
  // The counts are totals since the section began. `missed_idle` counts frames that belonged to no
  // lane, such as heartbeats.
  void add_statistics(size_t port, Duration time, uint64_t missed, uint64_t missed_idle);
  // Weir's own block type: see TurnEnd in reader.h.
  void add_turn(Time time, uint32_t unsent, std::span<const uint32_t> runs);

  std::string bytes;

 private:
  template <class T>
  void put(T value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  template <class T>
  void put_number_option(uint16_t code, T value) {
    put_option(code, {reinterpret_cast<const char*>(&value), sizeof value});
  }
  void put_option(uint16_t code, std::string_view value);
  void put_port_and_time(size_t port, Duration time);
  void pad() { bytes.resize(round_up(bytes.size(), 4)); }
  void begin_block(uint32_t type);
  void end_options() { put<uint32_t>(0); }
  void end_block();

  size_t block_start_ = 0;
};

}  // namespace weir
