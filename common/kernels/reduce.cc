// Compiles reduce-inl.h once for each of Highway's targets, and picks one at run time.
#include "common/kernels/reduce.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/kernels/reduce.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "common/kernels/reduce-inl.h"

#if HWY_ONCE
namespace weir {
namespace {

using KernelTable = std::array<std::array<Kernels, kOpNames.size()>, kTypeNames.size()>;

KernelTable best_kernels() {
  const auto targets = kernel_targets();
  const KernelTarget& best = *std::ranges::find(targets, true, &KernelTarget::runs_here);
  KernelTable table;
  for (size_t type = 0; type < kTypeNames.size(); ++type) {
    for (size_t op = 0; op < kOpNames.size(); ++op) {
      const auto element = static_cast<DataType>(type);
      const DataType sum = is_widened(element) ? DataType::kFloat32 : element;
      table[type][op] = best.select(element, static_cast<Op>(op));
      table[type][op].merge = best.select(sum, static_cast<Op>(op)).combine;
    }
  }
  return table;
}

}  // namespace

std::vector<KernelTarget> kernel_targets() {
  std::vector<KernelTarget> targets;
#if HWY_ARCH_X86
  // Highway's own test of the CPU is in its library, which libweir does not link.
  const bool has_sse4 = __builtin_cpu_supports("sse4.2");
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
                        __builtin_cpu_supports("fma");
  const bool has_avx512 = __builtin_cpu_supports("avx512vl") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  targets = {{"avx512", has_avx512, HWY_CHOOSE_AVX3(select_kernels)},
             {"avx2", has_avx2, HWY_CHOOSE_AVX2(select_kernels)},
             {"sse4", has_sse4, HWY_CHOOSE_SSE4(select_kernels)}};
  std::erase_if(targets, [](const KernelTarget& target) { return target.select == nullptr; });
#endif
  targets.push_back({"baseline", true, &HWY_STATIC_DISPATCH(select_kernels)});
  return targets;
}

const Kernels& kernels_for(DataType type, Op op) {
  static const KernelTable table = best_kernels();
  return table[static_cast<size_t>(type)][static_cast<size_t>(op)];
}

}  // namespace weir
#endif
