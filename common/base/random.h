// A seeded generator (SplitMix64) that gives the same stream with every standard library.
#pragma once

#include <cstdint>

namespace weir {

class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
    return mixed ^ (mixed >> 31);
  }

  uint64_t below(uint64_t limit) { return next() % limit; }
  double fraction() { return static_cast<double>(next() >> 11) * 0x1p-53; }
  bool chance(double probability) { return probability > 0 && fraction() < probability; }

 private:
  uint64_t state_;
};

// A seed for one of many independent streams.
inline uint64_t derive_seed(uint64_t seed, uint64_t stream) {
  return Random(Random(seed).next() ^ stream).next();
}

}  // namespace weir
