// Times each CRC, sum and cipher on one 8 KiB chunk in cache.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "common/kernels/crc.h"
#include "common/kernels/gcm.h"
#include "common/kernels/reduce.h"
#include "common/os/clock.h"

namespace weir {
namespace {

constexpr size_t kBytes = 8192;
constexpr std::string_view kUsage = R"(Usage: kernel-bench [ciphers]

Times each CRC, sum and cipher on one 8 KiB chunk in cache, or only the ciphers.

Example: build/tools/kernel-bench ciphers
)";
constexpr size_t kFloats = kBytes / sizeof(float);

// The best of many short runs, since noise only ever adds time.
template <class Kernel>
void report(std::string_view name, std::string_view target, Kernel kernel) {
  constexpr int kRuns = 200;
  constexpr int kCalls = 1000;
  Duration best = Duration::max();
  for (int run = 0; run < kRuns; ++run) {
    const Time start = monotonic_now();
    for (int call = 0; call < kCalls; ++call) kernel();
    best = std::min(best, monotonic_now() - start);
  }
  fmt::print("{:16}{:24}{:6.2f} GB/s\n", name, target, kBytes * kCalls / to_seconds(best) / 1e9);
}

#ifdef __x86_64__
[[gnu::noinline, gnu::target("avx2")]] void add_by_hand(uint8_t* to, const uint8_t* from) {
  auto* const sums = reinterpret_cast<float*>(to);
  const auto* const terms = reinterpret_cast<const float*>(from);
#pragma GCC unroll 4
  for (size_t i = 0; i < kFloats; i += 8) {
    _mm256_storeu_ps(sums + i, _mm256_loadu_ps(sums + i) + _mm256_loadu_ps(terms + i));
  }
}
#endif

void report_ciphers(uint8_t* to, const uint8_t* from) {
  for (const GcmLibrary& library : gcm_libraries()) {
    for (const Cipher cipher : {Cipher::kAes128Gcm, Cipher::kAes256Gcm}) {
      const auto gcm = library.make(cipher, {});
      report(name_of(cipher), library.name, [&] { gcm->seal(Nonce(0), {}, {from, kBytes}, to); });
    }
  }
}

void report_kernels(uint8_t* to, const uint8_t* from) {
  for (const CrcTarget& target : crc_targets()) {
    if (!target.runs_here) continue;
    report("CRC", target.name, [&] { target.extend(0, from, kBytes, nullptr); });
    report("CRC and copy", target.name, [&] { target.extend(0, from, kBytes, to); });
  }
  for (const KernelTarget& target : kernel_targets()) {
    if (!target.runs_here) continue;
    const Kernels kernels = target.select(DataType::kFloat32, Op::kSum);
    report("fp32 sum", target.name, [&] { kernels.combine(to, from, kFloats); });
  }
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) {
    report("fp32 sum", "avx2, by hand", [&] { add_by_hand(to, from); });
  }
#endif
}

}  // namespace
}  // namespace weir

int main(int argc, char** argv) {
  const std::string_view word = argc > 1 ? argv[1] : "";
  if (argc > 2 || (argc == 2 && word != "ciphers")) {
    const bool asked = word == "--help" || word == "-h";
    fmt::print(asked ? stdout : stderr, "{}", weir::kUsage);
    return asked ? 0 : 2;
  }
  alignas(64) static std::array<uint8_t, 2 * weir::kBytes> chunks{};
  if (word.empty()) weir::report_kernels(chunks.data(), &chunks[weir::kBytes]);
  weir::report_ciphers(chunks.data(), &chunks[weir::kBytes]);
}
