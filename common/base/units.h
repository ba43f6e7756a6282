// Parses sizes, rates, durations and probabilities. On bad text each parser throws an Error that
// shows a valid example.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/time.h"

namespace weir {

// Bytes. K, M and G are binary, with or without "iB" or "B".
uint64_t parse_size(std::string_view text);

// Bits per second: "1Gb/s", "1 Gbps", "500mbit". Prefixes are decimal.
uint64_t parse_rate(std::string_view text);

// "50us", "1.5 ms", "30min". A bare number is seconds.
Duration parse_duration(std::string_view text);

// "0.05" or "5%".
double parse_probability(std::string_view text);

std::string format_size(uint64_t bytes);

}  // namespace weir
