// Fabric, scenario and key files. Each is refused with an Error, or else survives being written.
#include <set>

#include "common/fabric/fabric_file.h"
#include "common/fabric/topology.h"
#include "common/os/files.h"
#include "tests/fuzz/targets.h"
#include "tools/weir/sim/scenario_file.h"

namespace weir::fuzz {
namespace {

constexpr std::string_view kWithKeys = R"(
cipher = "aes-256-gcm"
frames_per_key = 4096
host = [{name = "h[0-1]", ranks = 2}]
tenant = [{name = "a", key = "a.key", users = ["root", 7], groups = [0], quota = "1MiB"}]
)";

void read_files(ConstBytes input) {
  const std::string text(input.begin(), input.end());
  Fabric fabric;
  try {
    if (text.starts_with(kKeyPrefix)) parse_key(text);
    fabric = sim::parse_scenario(text, "fuzzed.toml").fabric;
  } catch (const Error&) {
    return;
  }
  if (parse_fabric(format_fabric(fabric), "written.toml") != fabric)
    throw Error("a fabric changed on being written");
  const Topology topology(fabric);
  topology.path(NodeId{}, topology.graph().host(0), 0);
}

std::vector<Input> file_seeds() {
  const std::filesystem::directory_iterator folder(WEIR_SOURCE_DIR "/config");
  std::vector<std::string> texts{std::string(kWithKeys), format_key({})};
  for (const Path& path : std::set<Path>(begin(folder), end(folder)))
    texts.push_back(read_file(path));
  std::vector<Input> inputs;
  inputs.reserve(texts.size());
  for (const std::string& text : texts) inputs.emplace_back(text.begin(), text.end());
  return inputs;
}

}  // namespace

const Target kFabric{"fabric", read_files, file_seeds};

}  // namespace weir::fuzz
