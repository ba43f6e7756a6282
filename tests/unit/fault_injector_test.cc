#include "common/wire/fault_injector.h"

#include <catch2/catch.hpp>

#include "tools/weir/sim/heap_buffers.h"

namespace weir {
namespace {

constexpr int kFrames = 400'000;

struct Losses {
  double frames = 0;
  double runs = 0;
};

Losses count_losses(const Faults& faults) {
  sim::HeapBuffers buffers(64);
  Counters counters;
  FaultInjector injector(faults, 1, buffers, counters);
  Losses losses;
  bool lost_last = false;
  for (int sent = 0; sent < kFrames; ++sent) {
    injector.admit(buffers.allocate(), Time{});
    Packet frame;
    const bool lost = injector.take({&frame, 1}, Time{}) == 0;
    losses.frames += lost ? 1 : 0;
    losses.runs += lost && !lost_last ? 1 : 0;
    lost_last = lost;
  }
  CHECK(static_cast<double>(counters.dropped(Drop::kInjectedLoss)) == losses.frames);
  return losses;
}

}  // namespace

TEST_CASE("burst loss keeps the overall rate, in runs of the given mean length") {
  const auto [loss, burst, mean_run] = GENERATE(table<double, double, double>(
      {{0.05, 1, 1 / 0.95}, {0.05, 8, 8}, {0.5, 2.5, 2.5}, {0.9, 2, 10}, {1, 4, kFrames}}));
  const Losses losses = count_losses({.loss = loss, .burst = burst});
  CHECK(losses.frames / kFrames == Approx(loss).epsilon(0.08));
  CHECK(losses.frames / losses.runs == Approx(mean_run).epsilon(0.08));
}

TEST_CASE("a burst length alone loses nothing") { CHECK(count_losses({.burst = 8}).frames == 0); }

}  // namespace weir
