// Fabric files as people save, paste and mistype them.
#include <catch2/catch.hpp>

#include "common/base/suggest.h"
#include "common/fabric/fabric_file.h"

namespace weir {
namespace {

const std::string kClean = R"(# Two cores
mtu = 1500
[[switch]]
name = "s0"
pool = "2MiB"
cores = 2
cpu = [2, 3]
[[host]]
name = "h0"
[[link]]
ends = ["h0", "s0"]
rate = "1Gb/s"
[[tenant]]
name = "vision"
)";

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  REQUIRE(text.find(from) != std::string::npos);
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

}  // namespace

TEST_CASE("a fabric file means the same however it is saved and spelled") {
  const auto [from, to] = GENERATE(table<std::string, std::string>({
      {"\n", "\r\n"},
      {"\n", " \t\n\n"},
      {"# Two", "\ufeff# Two"},
      {"Two cores", "“It's”\u00a0два ``` \""},
      {"\"", "'"},
      {"\"", "'''"},
      {"2MiB", "2M"},
      {"2MiB", "2 MiB"},
      {"2MiB", "2\u00a0MiB"},
      {"\"2MiB\"", "2_097_152"},
      {"1Gb/s", "1 Gbps"},
      {"1Gb/s", "1gbit"},
      {"1Gb/s", "1\u202fGbits/s"},
      {"cores = 2\n", ""},
      {"[2, 3]", "[\r\n  2,  # first\r\n  3,\r\n]"},
  }));
  CHECK(parse_fabric(replaced(kClean, from, to), "f") == parse_fabric(kClean, "f"));
}

TEST_CASE("names may be in any script") {
  const std::string name = GENERATE("узел", "节点", "nœud", "κόμβος", "노드");
  const std::string text = replaced(kClean, "rate =", "device.'h0' = 'net_null0'\nrate =");
  const Fabric fabric = parse_fabric(replaced(replaced(text, "h0", name), "vision", name), "f");
  CHECK(fabric.hosts.at(0).name == name);
  CHECK(fabric.tenants.at(0).name == name);
  CHECK(fabric.links.at(0).devices[0] == "net_null0");
  CHECK(parse_fabric(format_fabric(fabric), "copy") == fabric);
}

TEST_CASE("what an editor, a web page or a slip did to a fabric file is named, with its line") {
  const auto [from, to, line, cause] = GENERATE(table<std::string, std::string, int, std::string>({
      {"\n", "\r", 1, "bare CR; save the file with LF or CRLF"},
      {"cores = 2\n", "cores = 2\r", 6, "bare CR"},
      {"# T", std::string("#\0 \0T\0", 6), 1, "Error while parsing comment: control characters"},
      {"# Two cores\n", std::string("\xff\xfe#\0\r\0\n\0", 8), 1, "invalid utf-8 sequence"},
      {"Two", "caf\xe9", 1, "save the file as UTF-8"},
      {"# Two", "```toml\n# Two", 1, "expected keys, tables, whitespace or comments, saw '`'"},
      {"cores =", "cores\u00a0=", 6, "no-break"},
      {"[[host]]", "\ufeff[[host]]", 8, "invisible"},
      {"\"s0\"", "\"s0\u00a0\"", 4, "no space"},
      {"vision", "vision\u00a0", 14, "no-break"},
      {"vision", "vision ", 14, "at an end"},
      {"\"2MiB\"", "“2MiB”", 5, "Error while parsing value: could not determine value type"},
      {"\"s0\"", "“узел”", 4, "put names in straight quotes"},
      {"\"2MiB\"", "\"2MiB”", 5, "not closed by a straight \""},
      {"\"s0\"", "узел", 4, "put names in straight quotes"},
      {"\"2MiB\"", "2MiB", 5, "go in quotes"},
      {"\"1Gb/s\"", "1 Gbps", 12, "go in quotes"},
      {"cores = 2", "cores = 2\ncores = 2", 7, "only once"},
      {"cores = 2", "cores = '2'", 6, "from 1 to 16, without quotes"},
      {"[2, 3]", "'2-3'", 7, "a list like [2, 3]"},
      {"[2, 3]", "['2', '3']", 7, "without quotes"},
      {"cores =", "core =", 6, "Did you mean 'cores'?"},
      {"cpu =", "CPUs =", 7, "Did you mean 'cpu'?"},
      {"pool =", "pool_size =", 5, "Did you mean 'pool'?"},
      {"rate =", "rtae =", 12, "Did you mean 'rate'?"},
      {"cores = 2", "mtu = 9000", 6, "goes above every table"},
      {"cores = 2", "arp = True", 6, "lower case"},
  }));
  CHECK_THROWS_WITH(parse_fabric(replaced(kClean, from, to), "my.toml"),
                    Catch::StartsWith(fmt::format("my.toml:{}: ", line)) && Catch::Contains(cause));
}

TEST_CASE("nothing is suggested for a word that is like no other") {
  const std::vector<std::string> keys{"cpu", "ip", "pool"};
  CHECK(suggest("mtu", keys).empty());
  CHECK(suggest("bandwidth", keys).empty());
  CHECK(suggest("pool", {}).empty());
}

}  // namespace weir
