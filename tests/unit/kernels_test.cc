#include "common/kernels/reduce.h"

#include <array>
#include <cmath>

#include "common/base/bytes.h"
#include "common/base/random.h"
#include "common/kernels/reduce_reference.h"
#include "tests/unit/skip.h"

namespace weir {
namespace {

constexpr uint32_t kRanks = 3;
constexpr uint8_t kGuard = 0xee;
using Tensor = std::vector<uint8_t>;

// Any bits at all, with the awkward values far more often than chance would give them.
template <class T>
T awkward(Random& random) {
  if constexpr (!std::is_integral_v<T>) {
    constexpr std::array<double, 9> kValues{
        0.0,   -0.0,   HUGE_VAL, -HUGE_VAL, std::numeric_limits<double>::quiet_NaN(),
        65504, -65504, 6e-8,     1};
    if (random.chance(0.3)) return narrowed<T>(kValues[random.below(kValues.size())]);
    if (random.chance(0.7)) return narrowed<T>(random.fraction() * 8 - 4);
  } else if (random.chance(0.2)) {
    return random.chance(0.5) ? std::numeric_limits<T>::min() : std::numeric_limits<T>::max();
  }
  const uint64_t bits = random.next();
  return load<T>(reinterpret_cast<const uint8_t*>(&bits));
}

template <class T>
bool is_same(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return a == b;
  } else {
    const auto x = widened(a);
    const auto y = widened(b);
    return (std::isnan(x) && std::isnan(y)) || (x == y && std::signbit(x) == std::signbit(y));
  }
}

// The result, with a guard byte after it.
Tensor run_kernels(const Kernels& kernels, const std::array<Tensor, kRanks>& inputs, size_t count) {
  Tensor result = inputs[0];
  Tensor wide(count * sizeof(__int128_t) + 1);
  uint8_t* const accumulator = kernels.widen != nullptr ? wide.data() : result.data();
  if (kernels.widen != nullptr) kernels.widen(accumulator, inputs[0].data(), count);
  for (uint32_t rank = 1; rank < kRanks; ++rank)
    kernels.combine(accumulator, inputs[rank].data(), count);
  if (kernels.finish != nullptr) kernels.finish(result.data(), accumulator, count, kRanks);
  return result;
}

template <class T>
size_t count_wrong(const Kernels& kernels, Op op, size_t count) {
  Random random(count);
  std::array<Tensor, kRanks> inputs;
  for (Tensor& input : inputs) {
    input.assign(count * sizeof(T) + 1, kGuard);
    for (size_t i = 0; i < count; ++i) store(&input[i * sizeof(T)], awkward<T>(random));
  }
  const Tensor result = run_kernels(kernels, inputs, count);
  size_t wrong = result.back() == kGuard ? 0 : 1;
  for (size_t at = 0; at < count * sizeof(T); at += sizeof(T)) {
    const auto value_of = [&](uint32_t rank) { return widened(load<T>(&inputs[rank][at])); };
    if (!is_same(load<T>(&result[at]), narrowed<T>(reference_reduce(op, kRanks, value_of))))
      ++wrong;
  }
  return wrong;
}

template <class T>
void check_rounding(uint16_t infinity) {
  size_t wrong = 0;
  for (uint16_t bits = 0; bits + 1 < infinity; ++bits) {
    const auto above = static_cast<uint16_t>(bits + 1);
    const float low = T{bits}.to_float();
    const float middle = low + (T{above}.to_float() - low) / 2;
    const bool right = T::from(low).bits == bits && T::from(-low).bits == (bits | 0x8000) &&
                       T::from(middle).bits == (bits % 2 == 0 ? bits : above) &&
                       T::from(std::nextafter(middle, 0.0F)).bits == bits &&
                       T::from(std::nextafter(middle, INFINITY)).bits == above;
    if (!right) ++wrong;
  }
  CHECK(wrong == 0);
  CHECK(T::from(std::numeric_limits<float>::max()).bits == infinity);
  CHECK(std::isnan(T::from(std::bit_cast<float>(0x7f800001)).to_float()));
}

}  // namespace

TEST_CASE("every kernel target agrees with the scalar reference") {
  for (const KernelTarget& target : runnable(kernel_targets())) {
    for (size_t pair = 0; pair < kTypeNames.size() * kOpNames.size(); ++pair) {
      const auto type = static_cast<DataType>(pair / kOpNames.size());
      const auto op = static_cast<Op>(pair % kOpNames.size());
      if (!is_supported(type, op)) continue;
      for (const size_t count : {0U, 1U, 7U, 15U, 16U, 17U, 63U, 64U, 65U, 257U, 4099U}) {
        size_t wrong = 0;
        const bool is_mean = op == Op::kAvg && !is_float(type);
        const Kernels kernels = is_mean ? true_mean_kernels(type) : target.select(type, op);
        with_element_type(type, [&]<class T>(T) { wrong = count_wrong<T>(kernels, op, count); });
        CAPTURE(target.name, name_of(type), name_of(op), count);
        CHECK(wrong == 0);
      }
    }
  }
}

TEST_CASE("an average without the mode bit for a true mean wraps, as stored captures have it") {
  const Kernels& kernels = kernels_for(DataType::kUint8, Op::kAvg);
  uint8_t sum = 200;
  const uint8_t other = 200;
  kernels.combine(&sum, &other, 1);
  kernels.finish(&sum, &sum, 1, 2);
  CHECK(sum == 72);
}

TEST_CASE("16-bit floats round to nearest, ties to even") {
  check_rounding<Float16>(0x7c00);
  check_rounding<Bfloat16>(0x7f80);
  CHECK(Float16{0x3c00}.to_float() == 1);
  CHECK(Float16{0x0001}.to_float() == 0x1p-24F);
  CHECK(Float16::from(65519.9F).bits == 0x7bff);
  CHECK(Float16::from(65520).bits == 0x7c00);
}

TEST_CASE("the reference follows the documented rules") {
  const auto reduce = [](Op op, auto a, auto b) {
    return reference_reduce(op, 2, [&](uint32_t rank) { return rank == 0 ? a : b; });
  };
  CHECK(reduce(Op::kSum, int8_t{100}, int8_t{100}) == -56);
  CHECK(reduce(Op::kAvg, int8_t{100}, int8_t{100}) == 100);
  CHECK(reduce(Op::kAvg, UINT64_MAX, UINT64_MAX - 1) == UINT64_MAX - 1);
  CHECK(reduce(Op::kAvg, -3, 0) == -1);
  CHECK(std::signbit(reduce(Op::kMin, 0.0, -0.0)));
  CHECK_FALSE(std::signbit(reduce(Op::kMax, -0.0, 0.0)));
  CHECK(std::isnan(reduce(Op::kMax, NAN, 1.0F)));
}

}  // namespace weir
