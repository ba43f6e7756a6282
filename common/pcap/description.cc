#include "common/pcap/description.h"

#include <nlohmann/json.hpp>

#include "common/base/error.h"

namespace weir {

// In ASCII, so that it can be cut into comments anywhere.
std::string format_description(const Description& description) {
  const nlohmann::json json{{"version", kCaptureVersion},
                            {"release", description.release},
                            {"node", description.node},
                            {"fabric", description.fabric},
                            {"has_every_turn", description.has_every_turn},
                            {"clock_offset_ns", description.clock_offset.count()},
                            {"entropy", description.entropy},
                            {"key_ids", description.key_ids},
                            {"backlog_bytes", description.backlog_bytes}};
  return json.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

Description parse_description(const std::string& text) {
  try {
    const auto json = nlohmann::json::parse(text);
    if (json.at("version") != kCaptureVersion) {
      throw Error(
          "its description is not of version {}, the only one that this Weir reads; upgrade Weir",
          kCaptureVersion);
    }
    return {json.at("node"),           json.at("fabric"),
            json.at("has_every_turn"), Duration(json.at("clock_offset_ns").get<int64_t>()),
            json.at("entropy"),        json.at("backlog_bytes"),
            json.at("release"),        json.at("key_ids")};
  } catch (const nlohmann::json::exception&) {
    throw Error("its description of the node is damaged");
  }
}

}  // namespace weir
