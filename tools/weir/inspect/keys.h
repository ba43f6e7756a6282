// Matches key files to tenants. A key file names neither its tenant nor its cipher, but both go
// into the key id that every sealed frame carries.
#pragma once

#include "common/daemon/key_files.h"

namespace weir {

struct KeyFile {
  Path path;
  Key key;
  bool has_matched = false;
};

// Throws an Error if a file is refused.
inline std::vector<KeyFile> read_key_files(const std::vector<Path>& paths) {
  std::vector<KeyFile> files;
  files.reserve(paths.size());
  for (const Path& path : paths) files.push_back({path, read_key_file(path)});
  return files;
}

// The file that yields key `id` for this tenant and suite, or null. Sets its `has_matched`.
inline const KeyFile* match_key(std::span<KeyFile> files, const std::string& tenant,
                                CipherSuite suite, uint32_t id) {
  const KeyFile* match = nullptr;
  for (KeyFile& file : files) {
    if (key_of_tenant(file.key, tenant, suite).id() != id) continue;
    file.has_matched = true;
    match = &file;
  }
  return match;
}

}  // namespace weir
