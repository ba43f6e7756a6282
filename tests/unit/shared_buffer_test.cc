#include "switch/datapath/shared_buffer.h"

#include <catch2/catch.hpp>
#include <optional>

#include "common/base/random.h"

namespace weir {
namespace {

constexpr uint64_t kCapacity = 120'000;
constexpr uint64_t kHeadroom = 500;
constexpr uint64_t kFrame = 100;
constexpr PortId kPort{0};
constexpr PortId kOtherPort{1};

struct Buffer : SharedBuffer {
  Buffer() : SharedBuffer(kCapacity, {kHeadroom, kHeadroom}) {}

  // Lossy queues take turns at growing until none can. Returns what each holds.
  std::vector<uint64_t> fill_lossy(size_t queues) {
    std::vector<uint64_t> held(queues);
    for (uint64_t turn = 0; turn < kCapacity / kFrame; ++turn) {
      for (uint64_t& bytes : held) bytes += admit_lossy(bytes, kFrame) ? kFrame : 0;
    }
    return held;
  }

  // Returns how much came in before the frame that calls for a pause.
  uint64_t fill_until_pause(PortId port) {
    uint64_t bytes = 0;
    while (admit_lossless(port, kFrame) && !must_pause(port)) bytes += kFrame;
    return bytes;
  }
};

}  // namespace

TEST_CASE_METHOD(Buffer, "congested lossy queues each get as much as stays free") {
  const size_t queues = GENERATE(1U, 2U, 5U);
  for (const uint64_t bytes : fill_lossy(queues)) {
    CHECK(bytes == Approx(kCapacity / (queues + 1)).margin(kFrame));
  }
  CHECK(admit_lossy(0, kFrame));
}

TEST_CASE_METHOD(Buffer, "a port's lossless threshold is half of what is free") {
  const uint64_t lossy = GENERATE(false, true) ? fill_lossy(1).front() : 0;
  CHECK(fill_until_pause(kPort) == (kCapacity - lossy) / 3);
  CHECK_FALSE(must_pause(kOtherPort));
}

TEST_CASE_METHOD(Buffer, "each port has its headroom, however full the buffer is") {
  while (admit_lossy(0, kFrame)) {
  }
  for (const PortId port : {kPort, kOtherPort}) {
    CHECK(admit_lossless(port, kHeadroom));
    CHECK(must_pause(port));
    CHECK_FALSE(admit_lossless(port, 1));
  }
}

TEST_CASE_METHOD(Buffer, "headroom empties first, and a port resumes well below its threshold") {
  uint64_t held = fill_until_pause(kPort);
  release_lossless(kPort, kFrame);
  CHECK_FALSE(must_pause(kPort));
  for (; !may_resume(kPort); held -= kFrame) release_lossless(kPort, kFrame);
  CHECK(held == Approx((kCapacity - held) * 7 / 16).margin(2 * kFrame));
}

TEST_CASE_METHOD(Buffer, "a shared buffer never overflows, and is whole again once drained") {
  Random random(GENERATE(1U, 2U, 3U));
  std::vector<std::pair<std::optional<PortId>, uint64_t>> held;
  uint64_t total = 0;
  const auto release_one = [&] {
    std::swap(held[random.below(held.size())], held.back());
    const auto [port, bytes] = held.back();
    port ? release_lossless(*port, bytes) : release_lossy(bytes);
    held.pop_back();
    total -= bytes;
  };
  uint64_t most = 0;
  for (int step = 0; step < 5000; ++step) {
    if (!held.empty() && random.chance(0.3)) release_one();
    const uint64_t bytes = 1 + random.below(kHeadroom);
    const auto port = random.chance(0.5) ? std::optional(PortId(random.below(2))) : std::nullopt;
    if (!(port ? admit_lossless(*port, bytes) : admit_lossy(0, bytes))) continue;
    held.emplace_back(port, bytes);
    most = std::max(most, total += bytes);
  }
  CHECK((most > kCapacity && most <= kCapacity + 2 * kHeadroom));

  while (!held.empty()) release_one();
  CHECK((may_resume(kPort) && may_resume(kOtherPort)));
  CHECK_FALSE(admit_lossy(0, kCapacity + 1));
  CHECK(admit_lossy(0, kCapacity));
}

}  // namespace weir
