// The fabric file's [[tenant]] sections.
#pragma once

#include "common/fabric/fabric.h"
#include "common/fabric/toml_section.h"

namespace weir {

std::vector<Tenant> read_tenants(const TomlSection& root);

}  // namespace weir
