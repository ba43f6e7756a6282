// Key files, and the randomness that keys and salts are made of.
#pragma once

#include <sys/types.h>

#include "common/os/files.h"
#include "common/transport/keyring.h"

namespace weir {

Key fresh_key();

// Writes with mode 0600. Throws an Error rather than replace a file.
void write_key_file(const Path& path, const Key& key);
// Throws an Error if anyone but the file's owner may read or change it.
Key read_key_file(const Path& path);

// A relative path starts at the fabric file's folder.
Path key_path(const Tenant& tenant, const Path& fabric_file);

// A host may lack the files of tenants that it does not serve.
enum class RequiredKeys : uint8_t { kAllKeys, kAnyKeys };
Secrets load_secrets(const Fabric& fabric, const Path& fabric_file, RequiredKeys needs);

}  // namespace weir
