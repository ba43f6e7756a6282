// Why a node refused another's control frame. A refusal cannot be authenticated, so it is only used
// to explain a timeout.
#pragma once

#include <fmt/format.h>

namespace weir {

enum class Refusal : uint8_t { kWrongKey, kLacksKey, kNeedsKeys, kHasNoKeys, kStranger };

// `refuser` and `sender` are node titles, such as "switch s0".
inline std::string explain(Refusal refusal, std::string_view refuser, std::string_view sender,
                           std::string_view tenant) {
  switch (refusal) {
    case Refusal::kWrongKey:
      return fmt::format(
          "wrong key: {} and {} have different keys for tenant '{}'; give all nodes the same key "
          "files, tenants and `cipher`",
          sender, refuser, tenant);
    case Refusal::kLacksKey:
      return fmt::format("{} has no key for tenant '{}'; give it the key file, and restart it",
                         refuser, tenant);
    case Refusal::kNeedsKeys:
      return fmt::format(
          "{} admits only tenants with keys, and {} has none; start all nodes from the same fabric "
          "file",
          refuser, sender);
    case Refusal::kHasNoKeys:
      return fmt::format("{} has keys, but {} has none; start all nodes from the same fabric file",
                         sender, refuser);
    case Refusal::kStranger:
      break;
  }
  return fmt::format("{} admits only the nodes of its fabric file, and {} is not among them",
                     refuser, sender);
}

}  // namespace weir
