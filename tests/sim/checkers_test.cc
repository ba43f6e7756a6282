// A checker that cannot fail proves nothing.
#include "tools/weir/sim/checkers.h"

#include "common/kernels/reduce_reference.h"
#include "tests/sim/scenarios.h"
#include "tools/weir/sim/oracle.h"

namespace weir::sim {
namespace {

constexpr uint64_t kSeed = 7;

std::vector<uint8_t> sum_of(const Signature& signature, const std::vector<uint32_t>& ranks) {
  std::vector<uint8_t> sum(signature.bytes());
  for (const uint32_t rank : ranks) {
    const std::vector<uint8_t> tensor = make_tensor(signature, kSeed, rank);
    for (size_t at = 0; at < sum.size(); at += sizeof(float)) {
      store(&sum[at], load<float>(&sum[at]) + load<float>(&tensor[at]));
    }
  }
  return sum;
}

}  // namespace

TEST_CASE(
    "the oracle sees a missing or doubled contribution, and a wrong order when that matters") {
  const Signature plain = floats(100).signature;
  const Signature ordered = floats(100, true).signature;
  CHECK_FALSE(find_fault(plain, kSeed, 4, sum_of(plain, {3, 1, 0, 2})));
  CHECK(find_fault(plain, kSeed, 4, sum_of(plain, {0, 1, 2})));
  CHECK(find_fault(plain, kSeed, 4, sum_of(plain, {0, 1, 2, 3, 3})));
  CHECK_FALSE(find_fault(ordered, kSeed, 4, sum_of(ordered, {0, 1, 2, 3})));
  CHECK(find_fault(ordered, kSeed, 4, sum_of(ordered, {3, 1, 0, 2})));
}

TEST_CASE("two results that are each within rounding must still be the same") {
  const Signature signature = floats(100).signature;
  ResultChecker checker;
  const Part part{signature, kSeed, 0, 4};
  checker.check_delivered(part, signature, sum_of(signature, {0, 1, 2, 3}));
  CHECK_THROWS_WITH(checker.check_delivered(part, signature, sum_of(signature, {3, 1, 0, 2})),
                    Catch::StartsWith("same bits"));
}

TEST_CASE("a kept buffer, a changed buffer and a hang are seen") {
  HeapBuffers buffers(64);
  const Packet kept = buffers.allocate();
  CHECK_THROWS_WITH(check_drained("s0", buffers, {}), Catch::StartsWith("all comes back"));
  const uint64_t before = buffers.fingerprint();
  kept.data()[9] ^= 1;
  CHECK_THROWS(check_unchanged("s0", before, buffers.fingerprint()));

  Scenario scenario = star(2, {floats(8)});
  scenario.jobs[0].ranks[1].calls[0].compute_before = 1h;
  CHECK_THROWS_WITH(simulate(scenario), Catch::StartsWith("no hangs"));
}

}  // namespace weir::sim
