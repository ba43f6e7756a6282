// libFuzzer's entry points. WEIR_FUZZ names the target, and WEIR_FUZZ_SEEDS a folder for its seeds.
#include "common/base/error.h"
#include "common/os/files.h"
#include "tests/fuzz/targets.h"

namespace {

const weir::fuzz::Target& chosen_target() {
  static const weir::fuzz::Target* const kChosen = [] {
    for (const weir::fuzz::Target* const target : weir::fuzz::kTargets) {
      if (weir::environment("WEIR_FUZZ") == target->name) return target;
    }
    throw weir::Error("WEIR_FUZZ names no target; use scripts/fuzz");
  }();
  return *kChosen;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const auto folder = weir::environment("WEIR_FUZZ_SEEDS");
  if (!folder) return 0;
  size_t number = 0;
  for (const weir::fuzz::Input& seed : chosen_target().seeds()) {
    weir::write_file(fmt::format("{}/seed-{}", *folder, number++),
                     std::string(seed.begin(), seed.end()));
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  chosen_target().run({data, size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)
