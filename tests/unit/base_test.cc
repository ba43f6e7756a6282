#include <catch2/catch.hpp>

#include "common/base/copy.h"
#include "common/base/rank.h"
#include "common/base/units.h"
#include "common/wire/header.h"

namespace weir {
using namespace std::chrono_literals;

TEST_CASE("sequence numbers cross their wrap early, and come back from the wire") {
  CHECK(ChunkNumber(255).wire() == 0xffffffff);
  CHECK(ChunkNumber(256).wire() == 0);
  CHECK(Psn(0).wire() == 0xffff00);
  for (const int64_t base : {0L, 250L, 1L << 24, (1L << 32) + 250, 1L << 40}) {
    for (const int64_t step : {-100'000, -1, 0, 1, 100'000}) {
      CHECK(ChunkNumber(base).nearest(ChunkNumber(base + step).wire()).index() == base + step);
      CHECK(Psn(base).nearest(Psn(base + step).wire()).index() == base + step);
    }
  }
}

TEST_CASE("quantities are read as people write them") {
  for (const char* text : {"2M", "2MiB", "2 MiB", "2mb", "2048K", "2097152", " 2Mi"}) {
    CHECK(parse_size(text) == 2 << 20);
  }
  for (const char* text : {"1Gb/s", "1 Gbps", "1gbit", "1000Mb/s", "1e9", "1G"}) {
    CHECK(parse_rate(text) == 1'000'000'000);
  }
  CHECK(parse_size("0B") == 0);
  CHECK(parse_duration("1.5 ms") == 1500us);
  CHECK(parse_duration("50µs") == 50us);
  CHECK(parse_duration("30") == 30s);
  CHECK(parse_probability("5%") == 0.05);
}

TEST_CASE("bad quantities are refused") {
  for (const char* text : {"", "MiB", "-1", "2 parsecs", "1,5M", "nan", "1e30"})
    CHECK_THROWS(parse_size(text));
  CHECK_THROWS_WITH(parse_rate("1GB/s"), Catch::Contains("bytes"));
  CHECK_THROWS(parse_rate("100"));
  CHECK_THROWS(parse_probability("1.5"));
  CHECK_THROWS(parse_duration("soon"));
}

TEST_CASE("ranks are named in ranges") {
  CHECK(describe_ranks(std::vector<Rank>{3}) == "rank 3");
  CHECK(describe_ranks(std::vector<Rank>{0, 1, 2, 5, 7, 8}) == "ranks 0-2, 5, 7-8");
}

TEST_CASE("a payload is copied exactly, whatever its size and alignment") {
  std::vector<uint8_t> from(1300);
  for (size_t at = 0; at < from.size(); ++at) from[at] = static_cast<uint8_t>(at % 251 + 1);
  for (size_t size = 0; size < 1200; size += 7) {
    const ConstBytes payload = ConstBytes(from).subspan(size % 61, size);
    std::vector<uint8_t> expected(1300);
    std::vector<uint8_t> to(1300);
    std::ranges::copy(payload, &expected[size % 33]);
    copy_payload(&to[size % 33], payload);
    REQUIRE(to == expected);
  }
}

}  // namespace weir
