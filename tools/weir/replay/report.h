// Formats a replay's findings as text and as JSON.
#pragma once

#include "tools/weir/replay/findings.h"

namespace weir::replay {

// "its element 17 is 1.5 in the capture, and 1.25 in the replay"
std::string describe_first_difference(const Header& header, ConstBytes recorded,
                                      ConstBytes replayed);

std::string format_text(const Findings& findings);
std::string format_json(const Findings& findings);

}  // namespace weir::replay
