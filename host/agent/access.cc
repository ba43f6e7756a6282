#include "host/agent/access.h"

#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>

#include <charconv>

#include "common/daemon/key_files.h"

namespace weir {
namespace {

template <class Entry>
uint32_t look_up(const std::string& name, Entry* (*find)(const char*), uint32_t Entry::* id,
                 std::string_view key, const Tenant& tenant) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), number);
  if (error == std::errc() && end == name.data() + name.size()) return number;
  if (const Entry* const entry = find(name.c_str())) return entry->*id;
  throw Error(
      "this machine does not know '{}', among the `{}` of tenant '{}'; correct the name, or give "
      "its number",
      name, key, tenant.name);
}

}  // namespace

Access::Access(const Fabric& fabric, const Path& fabric_file) : has_rules_(fabric.has_keys()) {
  for (const Tenant& tenant : fabric.tenants) {
    struct stat key{};
    // A host without the key does not serve the tenant, and need not know its users.
    if (fabric.has_keys() && ::stat(key_path(tenant, fabric_file).c_str(), &key) != 0) continue;
    Members& members = tenants_[tenant.name];
    for (const std::string& name : tenant.users)
      members.users.insert(look_up(name, ::getpwnam, &passwd::pw_uid, "users", tenant));
    for (const std::string& name : tenant.groups)
      members.groups.insert(look_up(name, ::getgrnam, &group::gr_gid, "groups", tenant));
    has_rules_ |= !tenant.users.empty() || !tenant.groups.empty();
    // Whoever owns the key could speak for the tenant without this agent.
    if (fabric.has_keys()) members.users.insert(key.st_uid);
  }
}

bool Access::Members::include(const Credentials& peer) const {
  return users.contains(peer.user) ||
         std::ranges::any_of(peer.groups, [&](gid_t id) { return groups.contains(id); });
}

// Root and the agent's own user can read the agent's memory anyway.
bool Access::is_privileged(const Credentials& peer) const {
  return !has_rules_ || peer.user == 0 || peer.user == ::geteuid();
}

bool Access::allows_any(const Credentials& peer) const {
  return is_privileged(peer) || std::ranges::any_of(tenants_, [&](const auto& tenant) {
           return tenant.second.include(peer);
         });
}

bool Access::allows(const Credentials& peer, const std::string& tenant) const {
  const auto members = tenants_.find(tenant);
  return is_privileged(peer) || (members != tenants_.end() && members->second.include(peer));
}

}  // namespace weir
