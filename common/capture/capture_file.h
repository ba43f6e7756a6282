// Makes a file ready for a capture.
#pragma once

#include "common/os/descriptor.h"

namespace weir {

// Locks the file and makes it private. Then truncates it: to nothing or, with `append`, to before
// any torn last block that a killed node left. Appending needs the file open for reading too.
// Throws an Error if another node is capturing to it.
void claim_capture_file(const Descriptor& file, bool append);

}  // namespace weir
