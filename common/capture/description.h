// What a node says of itself at the start of each section of its capture.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/time.h"
#include "common/kernels/tenant_key.h"

namespace weir {

// It rises only if an earlier reader would get the file wrong. Unknown fields are passed over.
inline constexpr int kCaptureVersion = 1;

struct Description {
  std::string node;
  std::string fabric;  // the text of its file, which names keys but holds none
  // The rest is for a replay.
  bool has_every_turn = false;  // of a switch's core, since it started
  Duration clock_offset{};      // from the core's clock to the frames' times
  Entropy entropy{};
  std::vector<size_t> backlog_bytes;  // by port
  std::string release = WEIR_VERSION;
  std::map<std::string, uint32_t> key_ids;  // by tenant
};

std::string format_description(const Description& description);
// Empty if it is damaged. Throws an Error if it is of a later version.
std::optional<Description> parse_description(const std::string& text);

// Why part of a capture may be unreadable, as a clause that starts with a semicolon. Empty for this
// release.
std::string hint_at_release(const Description& description);

}  // namespace weir
