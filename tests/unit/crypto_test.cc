#include <fmt/format.h>

#include <catch2/catch.hpp>
#include <set>

#include "common/base/error.h"
#include "common/base/random.h"
#include "common/base/rate_limit.h"
#include "common/fabric/fabric_file.h"
#include "common/transport/association.h"
#include "common/transport/frame_keys.h"

namespace weir {
namespace {

using Catch::Contains;
using Text = std::vector<uint8_t>;

std::string hex(ConstBytes bytes) { return fmt::format("{:02x}", fmt::join(bytes, "")); }

Text random_text(Random& random, size_t size) {
  Text text(size);
  for (uint8_t& byte : text) byte = static_cast<uint8_t>(random.next());
  return text;
}

std::string error_in(const std::string& fabric) {
  try {
    parse_fabric(fabric + "\n[[host]]\nname = 'h0'", "f.toml");
  } catch (const Error& error) {
    return error.what();
  }
  return "accepted";
}

std::string repeated(std::string_view text, size_t times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

}  // namespace

TEST_CASE("HKDF gives the keys of RFC 5869") {
  const Text secret(22, 0x0b);
  const Text salt{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
  const Text info{0xf0, 0xf1, 0xf2, 0xf3, 0xf4, 0xf5, 0xf6, 0xf7, 0xf8, 0xf9};
  CHECK(hex(derive_key(secret, salt, info).bytes) ==
        "3cb25f25faacd57a90434f64d0362f2a2d2d0a90cf1a5a4c5db02d56ecc4c5bf");
  CHECK(hex(derive_key(secret, {}, {}).bytes) ==
        "8da4e775a563c18f715f802a063c5a31b8a11f5c5ee1879ec3454e5f3c738d2d");
}

TEST_CASE("each AES-GCM gives the results of its specification for zeros") {
  for (const GcmLibrary& library : gcm_libraries()) {
    CAPTURE(library.name);
    Text block(16);
    CHECK(hex(library.make(Cipher::kAes128Gcm, {})->seal(Nonce(0), {}, block, block.data())) ==
          "ab6e47d42cec13bdf53a67b21257bddf");
    CHECK(hex(block) == "0388dace60b6a392f328c2b971b2fe78");
    CHECK(hex(library.make(Cipher::kAes256Gcm, {})->seal(Nonce(0), {}, {}, nullptr)) ==
          "530f8afbc74536b9a963b4f1c4cb738b");
  }
}

TEST_CASE("IPsec-MB and OpenSSL agree, and each refuses any changed bit") {
  const Cipher cipher = GENERATE(Cipher::kAes128Gcm, Cipher::kAes256Gcm);
  if (gcm_libraries().size() == 1) WARN("SKIPPED IPsec-MB: this build or CPU lacks it");
  Random random(1);
  for (size_t round = 0; round < 300; ++round) {
    const Key key = derive_key(random_text(random, 8), {}, {});
    const Nonce nonce(random.next());
    const Text associated = random_text(random, 1 + random.below(200));
    const Text plaintext = random_text(random, round < 200 ? round : random.below(8193));
    Text expected(plaintext.size());
    const Tag tag = gcm_libraries()
                        .back()
                        .make(cipher, key)
                        ->seal(nonce, associated, plaintext, expected.data());
    for (const GcmLibrary& library : gcm_libraries()) {
      const auto gcm = library.make(cipher, key);
      Text text = plaintext;
      REQUIRE(gcm->seal(nonce, associated, text, text.data()) == tag);
      REQUIRE(text == expected);
      std::array parts{associated, Text(tag.begin(), tag.end()), text};
      Text& victim = parts[random.below(text.empty() ? 2 : 3)];
      victim[random.below(victim.size())] ^= static_cast<uint8_t>(1 << random.below(8));
      REQUIRE_FALSE(gcm->open(nonce, parts[0], parts[2], load<Tag>(parts[1].data())));
      REQUIRE(gcm->open(nonce, associated, text, tag));
      REQUIRE(text == plaintext);
    }
  }
}

TEST_CASE("a key file survives an editor, and a bad one is never repeated") {
  const Key key = derive_key(bytes_in("x"), {}, {});
  const std::string digits = hex(key.bytes);
  REQUIRE(format_key(key) == "weir-key-1:" + digits + "\n");
  CHECK(parse_key("\xef\xbb\xbf weir-key-1:" + digits + "\r\n\r\n").bytes == key.bytes);
  const auto echo = Contains(digits.substr(8, 8));
  CHECK_THROWS_WITH(parse_key(""), Contains("weir keygen"));
  CHECK_THROWS_WITH(parse_key(digits), Contains("weir keygen") && !echo);
  CHECK_THROWS_WITH(parse_key("weir-key-2:" + digits), Contains("upgrade") && !echo);
  for (const std::string& damaged :
       {digits.substr(1), digits + "0", "+" + digits.substr(1), digits.substr(1) + "g"}) {
    CHECK_THROWS_WITH(parse_key("weir-key-1:" + damaged), Contains("damaged") && !echo);
  }
  for (const std::string& pasted : {digits, "weir-key-1:" + digits}) {
    CHECK_THAT(error_in("tenant = [{name = 'a', key = '" + pasted + "'}]"),
               Contains("never the key itself") && !echo);
  }
}

TEST_CASE("the fabric file's tenants and nesting are checked") {
  CHECK_THAT(error_in("tenant = [{name = 'a', key = 'a'},\n{name = 'b'}]"),
             Contains("f.toml:2: only one of"));
  CHECK_THAT(error_in("tenant = [{name = 'a', users = [1.5]}]"), Contains("names or numbers"));
  CHECK_THAT(error_in("cipher = 'des'"), Contains("aes-128-gcm or aes-256-gcm"));
  CHECK_THAT(error_in("frames_per_key = 8388609"), Contains("to 8388608"));
  std::string tenants;
  for (int number = 0; number <= 1024; ++number)
    tenants += fmt::format("[[tenant]]\nname = 't{}'\n", number);
  CHECK_THAT(error_in(tenants), Contains("at most 1024 tenants"));
  for (const std::string& deep :
       {repeated("a.", 500'000) + "a = 1", "[" + repeated("'a,'.", 500'000) + "a]",
        "a = " + repeated("[", 500'000), "a = " + repeated("{a = ", 500'000)}) {
    CHECK_THAT(error_in("\n" + deep), Contains("f.toml:2: tables and lists may nest at most 16"));
  }
  const std::string noise = repeated("[.{", 20);
  CHECK(error_in(fmt::format("# {0}\ntenant = [{{name = \"\\\"{0}\"}}, {{name = '''{0}''''}}]",
                             noise)) == "accepted");
}

TEST_CASE("the replay window takes a counter once, and none that is too old") {
  Random random(2);
  ReplayWindow window;
  std::set<uint64_t> seen;
  uint64_t highest = 1000;
  window.note(highest);
  seen.insert(highest);
  for (int round = 0; round < 100'000; ++round) {
    const uint64_t counter =
        random.chance(0.001) ? highest + (uint64_t{1} << 32) : highest + 40 - random.below(400);
    const bool is_taken = seen.contains(counter) || counter + ReplayWindow::kCounters <= highest;
    REQUIRE(window.has_seen(counter) == is_taken);
    if (is_taken) continue;
    window.note(counter);
    seen.insert(counter);
    highest = std::max(highest, counter);
  }
}

TEST_CASE("a counter moves to the next key before one is worn out") {
  NonceCounter counter(CipherSuite{});
  uint64_t last = 0;
  for (uint32_t frame = 0; frame < kMaxFramesPerKey; ++frame) last = counter.take();
  CHECK(last == kMaxFramesPerKey - 1);
  CHECK(counter.take() == uint64_t{1} << 32);
}

TEST_CASE("a rate limit allows a second's worth at once, and then keeps its pace") {
  RateLimit limit(100);
  const auto allowed_at = [&](int milliseconds) {
    int count = 0;
    while (limit.allows(Time(std::chrono::milliseconds(milliseconds)))) ++count;
    return count;
  };
  CHECK(allowed_at(0) == 100);
  CHECK(allowed_at(250) == 25);
  CHECK(allowed_at(60'000) == 100);
}

}  // namespace weir
