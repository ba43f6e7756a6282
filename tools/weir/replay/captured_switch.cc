#include "tools/weir/replay/captured_switch.h"

#include "common/fabric/fabric_file.h"

namespace weir::replay {
namespace {

Fabric fabric_of(const Description& description) {
  try {
    return parse_fabric(description.fabric, "the capture's fabric");
  } catch (const Error& error) {
    throw Error("{}{}", error.what(), hint_at_release(description));
  }
}

const Switch& switch_in(const Fabric& fabric, const std::string& node) {
  if (const Switch* const self = fabric.find_switch(node)) return *self;
  throw Error(
      "this is an agent's capture, and only a switch's can be replayed; use `weir inspect`");
}

Secrets secrets_of(const Fabric& fabric, const Description& description, std::span<KeyFile> keys) {
  Secrets secrets{.entropy = description.entropy};
  for (const auto& [tenant, id] : description.key_ids) {
    if (const KeyFile* const file = match_key(keys, tenant, fabric.suite, id))
      secrets.keys[tenant] = file->key;
  }
  if (!fabric.has_keys() || !secrets.keys.empty()) return secrets;
  throw Error("the run was encrypted, {}; give its tenants' key files with --key",
              keys.empty() ? "and no key was given" : "under none of these keys");
}

}  // namespace

CapturedSwitch::CapturedSwitch(Description description, std::span<KeyFile> keys)
    : description_(std::move(description)),
      fabric_(fabric_of(description_)),
      self_(switch_in(fabric_, description_.node)),
      secrets_(secrets_of(fabric_, description_, keys)),
      seals_(fabric_, secrets_),
      names_(fabric_) {}

std::vector<std::string> CapturedSwitch::peers() const {
  std::vector<std::string> peers;
  for (const auto [link, side] : fabric_.attachments(self_.name))
    peers.push_back(fabric_.links[link].ends[1 - side]);
  return peers;
}

std::optional<std::string> CapturedSwitch::lack_for_engine() const {
  for (const Tenant& tenant : fabric_.tenants) {
    if (fabric_.has_keys() && !secrets_.keys.contains(tenant.name))
      return fmt::format("the key of tenant '{}', without which the core cannot run", tenant.name);
  }
  if (description_.has_every_turn && description_.backlog_bytes.size() == peers().size()) return {};
  if (self_.cores > 1) return "the order in which the switch's several cores took their turns";
  return "the switch's start, and so its core's state, and any chunk that had credit before the "
         "capture began";
}

std::optional<WeirFrame> CapturedSwitch::read_own(const RecordedFrame& frame) const {
  const auto read = read_frame(frame.bytes);
  if (!read || read->header.kind >= Kind::kControl || read->header.sealing == Sealing::kHandshake)
    return {};
  const Ipv4 near_end = frame.is_inbound ? read->packet.destination : read->packet.source;
  return near_end == self_.address.ip ? read : std::nullopt;
}

}  // namespace weir::replay
