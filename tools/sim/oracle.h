// The tensors of simulated ranks, and what their reduction must be.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/bytes.h"
#include "common/wire/signature.h"

namespace weir::sim {

// Floats lie well away from zero and fill their mantissas: the order of additions shows in the
// last bits, while a contribution that is missing or doubled shows far above them.
std::vector<uint8_t> make_tensor(const Signature& signature, uint64_t seed, uint32_t rank);

// What is wrong with a result, if anything. Integers and reproducible results must match a scalar
// reduction in rank order bit for bit; other floats an fp64 one, to within rounding.
std::optional<std::string> find_fault(const Signature& signature, uint64_t seed, uint32_t ranks,
                                      ConstBytes result);

}  // namespace weir::sim
