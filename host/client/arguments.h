// Checks the arguments of a collective or a message, and starts it.
#pragma once

#include "host/client/handles.h"

namespace weir {

// As the caller gave them. Those that a kind does not have keep these values.
struct Arguments {
  CollectiveKind kind{};
  const void* input = nullptr;
  void* output = nullptr;
  uint64_t count = 0;
  unsigned dtype = WEIR_INT8;
  unsigned op = WEIR_SUM;
  int32_t root = 0;
  const uint64_t* input_counts = nullptr;
  const uint64_t* output_counts = nullptr;
  Side side = Side::kSend;
  int32_t peer = 0;
  uint32_t tag = 0;
};

weir_status run(weir_comm* comm, const Arguments& arguments, const weir_options* options);
weir_status start(weir_comm* comm, const Arguments& arguments, const weir_options* options,
                  weir_request** request);

}  // namespace weir
