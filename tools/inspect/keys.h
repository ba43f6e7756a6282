// Finds whose key a file holds. A key file names neither its tenant nor its cipher, but both go
// into the key id that every sealed frame shows.
#pragma once

#include <set>

#include "common/os/key_files.h"
#include "common/wire/header.h"

namespace weir {

struct KeyFile {
  Path path;
  Key key;
  bool has_matched = false;
};

// The tenant and the key id of a sealed frame.
using KeyUse = std::pair<TenantId, uint32_t>;

// Throws an Error.
inline std::vector<KeyFile> read_key_files(const std::vector<Path>& paths) {
  std::vector<KeyFile> files;
  files.reserve(paths.size());
  for (const Path& path : paths) files.push_back({path, read_key_file(path)});
  return files;
}

// Null if none gives that id.
inline const KeyFile* match_key(std::span<KeyFile> files, const std::string& tenant, Suite suite,
                                uint32_t id) {
  const KeyFile* match = nullptr;
  for (KeyFile& file : files) {
    if (key_of_tenant(file.key, tenant, suite).id() != id) continue;
    file.has_matched = true;
    match = &file;
  }
  return match;
}

// The keys of those tenants whose frames were seen.
inline Secrets match_keys(const Fabric& fabric, std::span<KeyFile> files,
                          const std::set<KeyUse>& uses) {
  Secrets secrets;
  for (const auto& [tenant, id] : uses) {
    if (tenant == kNoTenant || index_of(tenant) > fabric.tenants.size()) continue;
    const std::string& name = fabric.tenants[index_of(tenant) - 1].name;
    if (const KeyFile* const file = match_key(files, name, fabric.suite, id))
      secrets.keys[name] = file->key;
  }
  return secrets;
}

}  // namespace weir
