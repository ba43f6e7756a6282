// Formats times and rates for people. Sizes have `format_size`, in common/base/units.h.
#pragma once

#include <string>

#include "common/base/time.h"

namespace weir {

// Four significant digits: "12.35 ms", "940.0 Mb/s".
std::string format_time(Duration time);
std::string format_rate(double bits_per_second);

// Fixed decimals for each unit, for wide tables: "12.3 ms", "1.41 s", "9.40 Gb/s".
std::string format_short_time(double seconds);
std::string format_short_rate(double bits_per_second);

}  // namespace weir
