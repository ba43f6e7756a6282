#include "host/client/free_list.h"

#include <catch2/catch.hpp>

#include "common/base/random.h"

namespace weir {

TEST_CASE("a free list gives out aligned ranges that never overlap, and joins what comes back") {
  constexpr size_t kBytes = 4096;
  FreeList list(kBytes);
  Random random(1);
  std::map<size_t, size_t> taken;
  for (int step = 0; step < 5000; ++step) {
    const size_t bytes = 1 + random.below(200);
    const size_t alignment = size_t{1} << random.below(7);
    if (const auto offset = random.chance(0.55) ? list.take(bytes, alignment) : std::nullopt) {
      const auto next = taken.lower_bound(*offset);
      REQUIRE(*offset % alignment == 0);
      REQUIRE(*offset + bytes <= (next == taken.end() ? kBytes : next->first));
      if (next != taken.begin())
        REQUIRE(std::prev(next)->first + std::prev(next)->second <= offset);
      taken[*offset] = bytes;
    } else if (const auto freed = taken.lower_bound(random.below(kBytes)); freed != taken.end()) {
      list.give_back(freed->first, freed->second);
      taken.erase(freed);
    }
  }
  for (const auto& [offset, bytes] : taken) list.give_back(offset, bytes);
  CHECK(list.take(kBytes, 1) == 0);
  CHECK_FALSE(list.take(1, 1));
}

}  // namespace weir
