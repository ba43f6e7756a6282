#include "tools/inspect/command.h"

namespace weir {

int inspect_capture(const InspectOptions& /*options*/) { throw Error("not written yet"); }

}  // namespace weir
