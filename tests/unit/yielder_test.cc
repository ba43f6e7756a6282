#include "common/os/yielder.h"

#include <catch2/catch.hpp>

namespace weir {

TEST_CASE("a thread stops yielding while yields return late, and then starts again") {
  using namespace std::chrono_literals;
  Yielder yielder;
  Time now(1h);
  // Returns how many yields it made. They take the times in `pattern`, in a cycle.
  const auto yields_in = [&](Duration length, const std::vector<Duration>& pattern) {
    size_t yields = 0;
    for (const Time end = now + length; now < end; now += 50us) {
      if (yielder.may_yield(now))
        yielder.yield(now, [&] { return now += pattern[yields++ % pattern.size()]; });
    }
    return yields;
  };
  CHECK(yields_in(100ms, {50us}) == 1000);

  SECTION("neighbours that run out of work never make it sleep") {
    for (int burst = 0; burst < 10; ++burst) {
      yields_in(1ms, {3ms, 2ms, 50us, 50us, 50us});
      CHECK(yielder.may_yield(now));
    }
  }
  SECTION("a short spell of contention costs little") {
    yields_in(1ms, {3ms});
    CHECK_FALSE(yielder.may_yield(now));
    CHECK(yields_in(100ms, {50us}) > 900);
  }
  SECTION("a busy neighbour gets few time slices") {
    CHECK(yields_in(10s, {4ms, 5us, 5us}) < 3 * 20);
    yields_in(2s, {50us});
    CHECK(yields_in(100ms, {50us}) == 1000);
  }
}

}  // namespace weir
