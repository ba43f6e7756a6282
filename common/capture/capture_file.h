// Makes a file ready for a capture.
#pragma once

#include "common/os/descriptor.h"

namespace weir {

// Makes it private. Empties it or, to append, removes a last block that a killed node left torn.
// For that it must be open for reading too. Throws an Error if another node is capturing to it.
void claim_capture_file(const Descriptor& file, bool append);

}  // namespace weir
