// Times and rates, to four digits.
#pragma once

#include <string>

#include "common/base/time.h"

namespace weir {

std::string format_time(Duration time);
std::string format_rate(double bits_per_second);

}  // namespace weir
