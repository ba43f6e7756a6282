// The kernels for integer averages. The op is rare, so they are left to the auto-vectoriser.
#include <array>

#include "common/base/bytes.h"
#include "common/kernels/reduce.h"

namespace weir {
namespace {

// Sums are unsigned, so that a bogus partial sum from the wire wraps instead of overflowing.
template <class T, class Sum>
void widen(uint8_t* sums, const uint8_t* input, size_t count) {
  for (size_t i = 0; i < count; ++i)
    store(sums + i * sizeof(Sum), static_cast<Sum>(load<T>(input + i * sizeof(T))));
}

template <class T, class Sum>
void add(uint8_t* sums, const uint8_t* input, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    uint8_t* const sum = sums + i * sizeof(Sum);
    store(sum, load<Sum>(sum) + static_cast<Sum>(load<T>(input + i * sizeof(T))));
  }
}

template <class T, class Signed>
void divide(uint8_t* result, const uint8_t* sums, size_t count, uint32_t contributors) {
  for (size_t i = 0; i < count; ++i) {
    const Signed mean = load<Signed>(sums + i * sizeof(Signed)) / static_cast<Signed>(contributors);
    store(result + i * sizeof(T), static_cast<T>(mean));
  }
}

template <class T, class Signed, class Sum = std::make_unsigned_t<Signed>>
constexpr Kernels kMean{widen<T, Sum>, add<T, Sum>, divide<T, Signed>, add<Sum, Sum>};

}  // namespace

const Kernels& true_mean_kernels(DataType type) {
  static constexpr std::array kByType{kMean<int8_t, int32_t>,     kMean<uint8_t, int32_t>,
                                      kMean<int16_t, int32_t>,    kMean<uint16_t, int32_t>,
                                      kMean<int32_t, int64_t>,    kMean<uint32_t, int64_t>,
                                      kMean<int64_t, __int128_t>, kMean<uint64_t, __int128_t>};
  return kByType[static_cast<size_t>(type)];
}

}  // namespace weir
