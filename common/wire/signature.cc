#include "common/wire/signature.h"

#include <fmt/core.h>

namespace weir {

std::string to_string(const Signature& signature) {
  return fmt::format("allreduce(count={}, {}, {}{})", signature.count, name_of(signature.type),
                     name_of(signature.op), signature.reproducible ? ", reproducible" : "");
}

}  // namespace weir
