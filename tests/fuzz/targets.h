// The fuzz targets. libFuzzer drives them, and the unit tests run their seeds.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "common/base/bytes.h"

namespace weir::fuzz {

using Input = std::vector<uint8_t>;

struct Target {
  std::string_view name;
  // Throws an Error, or stops the process, if it finds a fault.
  void (*run)(ConstBytes input);
  // Seeds are generated from Weir's own traffic and files, so that they cannot go stale.
  std::vector<Input> (*seeds)();
};

extern const Target kFrames;
extern const Target kControl;
extern const Target kClient;
extern const Target kFabric;
inline constexpr std::array kTargets{&kFrames, &kControl, &kClient, &kFabric};

// Reads an input from its start. Past its end there are zeros.
class Script {
 public:
  explicit Script(ConstBytes input) : rest_(input) {}

  bool has_more() const { return !rest_.empty(); }
  uint8_t byte() { return rest_.empty() ? 0 : take(1)[0]; }
  uint16_t word() {
    const uint8_t high = byte();
    return static_cast<uint16_t>(high << 8 | byte());
  }
  // A byte string, prefixed by a 16-bit length.
  ConstBytes text() { return take(word() % 2048U); }

 private:
  ConstBytes take(size_t size) {
    size = std::min(size, rest_.size());
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }

  ConstBytes rest_;
};

inline void append_word(Input& input, size_t word) {
  input.insert(input.end(), {static_cast<uint8_t>(word >> 8), static_cast<uint8_t>(word)});
}

inline void append_text(Input& input, ConstBytes text) {
  append_word(input, text.size());
  input.insert(input.end(), text.begin(), text.end());
}

}  // namespace weir::fuzz
