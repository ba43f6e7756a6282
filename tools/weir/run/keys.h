// The keys of a local fabric.
#pragma once

#include "common/fabric/fabric.h"
#include "common/os/fabric_dir.h"

namespace weir {

// Checks every key file, and gives it a path that holds from any folder.
void settle_key_paths(Fabric& fabric, const Path& fabric_file);

// Names a key file beside the fabric file for each tenant, adding these if they are not listed.
// Does nothing if the fabric has keys.
void name_throwaway_keys(Fabric& fabric, const std::vector<std::string>& tenants);
// Those of them that are to be in a launcher's folder.
std::vector<Path> throwaway_keys(const Fabric& fabric, const FabricDir& dir);

}  // namespace weir
