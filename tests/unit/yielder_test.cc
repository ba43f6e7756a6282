#include "common/os/yielder.h"

#include <catch2/catch.hpp>

namespace weir {

TEST_CASE("a thread stops yielding while yields return late, and then starts again") {
  using namespace std::chrono_literals;
  Yielder yielder;
  Time now(1h);
  const auto yields_in = [&](Duration length, Duration each) {
    int yields = 0;
    for (const Time end = now + length; now < end; now += 50us) {
      if (!yielder.may_yield(now)) continue;
      yielder.note_yield(now, now + each);
      now += each;
      ++yields;
    }
    return yields;
  };
  CHECK(yields_in(100ms, 50us) == 1000);

  SECTION("one late yield costs little") {
    yields_in(1ms, 3ms);
    CHECK(yields_in(100ms, 50us) > 900);
  }
  SECTION("a busy neighbour gets few time slices") {
    CHECK(yields_in(10s, 3ms) < 20);
    yields_in(1s, 50us);
    CHECK(yields_in(100ms, 50us) == 1000);
  }
}

}  // namespace weir
