// The C functions for collectives and messages. Each only names its arguments.
#include "host/client/arguments.h"

using namespace weir;  // NOLINT(google-build-using-namespace): the C names must be global
using enum CollectiveKind;

weir_status weir_allreduce(weir_comm* comm, const void* input, void* output, uint64_t count,
                           weir_dtype dtype, weir_op op, const weir_options* options) {
  return run(comm, {kAllreduce, input, output, count, dtype, op}, options);
}

weir_status weir_iallreduce(weir_comm* comm, const void* input, void* output, uint64_t count,
                            weir_dtype dtype, weir_op op, const weir_options* options,
                            weir_request** request) {
  return start(comm, {kAllreduce, input, output, count, dtype, op}, options, request);
}

weir_status weir_reduce(weir_comm* comm, const void* input, void* output, uint64_t count,
                        weir_dtype dtype, weir_op op, int32_t root, const weir_options* options) {
  return run(comm, {kReduce, input, output, count, dtype, op, root}, options);
}

weir_status weir_ireduce(weir_comm* comm, const void* input, void* output, uint64_t count,
                         weir_dtype dtype, weir_op op, int32_t root, const weir_options* options,
                         weir_request** request) {
  return start(comm, {kReduce, input, output, count, dtype, op, root}, options, request);
}

weir_status weir_reduce_scatter(weir_comm* comm, const void* input, void* output, uint64_t count,
                                weir_dtype dtype, weir_op op, const weir_options* options) {
  return run(comm, {kReduceScatter, input, output, count, dtype, op}, options);
}

weir_status weir_ireduce_scatter(weir_comm* comm, const void* input, void* output, uint64_t count,
                                 weir_dtype dtype, weir_op op, const weir_options* options,
                                 weir_request** request) {
  return start(comm, {kReduceScatter, input, output, count, dtype, op}, options, request);
}

weir_status weir_broadcast(weir_comm* comm, const void* input, void* output, uint64_t count,
                           weir_dtype dtype, int32_t root, const weir_options* options) {
  return run(comm,
             {.kind = kBroadcast,
              .input = input,
              .output = output,
              .count = count,
              .dtype = dtype,
              .root = root},
             options);
}

weir_status weir_ibroadcast(weir_comm* comm, const void* input, void* output, uint64_t count,
                            weir_dtype dtype, int32_t root, const weir_options* options,
                            weir_request** request) {
  return start(comm,
               {.kind = kBroadcast,
                .input = input,
                .output = output,
                .count = count,
                .dtype = dtype,
                .root = root},
               options, request);
}

weir_status weir_allgather(weir_comm* comm, const void* input, void* output, uint64_t count,
                           weir_dtype dtype, const weir_options* options) {
  return run(comm, {kAllgather, input, output, count, dtype}, options);
}

weir_status weir_iallgather(weir_comm* comm, const void* input, void* output, uint64_t count,
                            weir_dtype dtype, const weir_options* options, weir_request** request) {
  return start(comm, {kAllgather, input, output, count, dtype}, options, request);
}

weir_status weir_barrier(weir_comm* comm, const weir_options* options) {
  return run(comm, {kBarrier}, options);
}

weir_status weir_ibarrier(weir_comm* comm, const weir_options* options, weir_request** request) {
  return start(comm, {kBarrier}, options, request);
}

weir_status weir_gather(weir_comm* comm, const void* input, void* output, uint64_t count,
                        weir_dtype dtype, int32_t root, const weir_options* options) {
  return run(comm,
             {.kind = kGather,
              .input = input,
              .output = output,
              .count = count,
              .dtype = dtype,
              .root = root},
             options);
}

weir_status weir_igather(weir_comm* comm, const void* input, void* output, uint64_t count,
                         weir_dtype dtype, int32_t root, const weir_options* options,
                         weir_request** request) {
  return start(comm,
               {.kind = kGather,
                .input = input,
                .output = output,
                .count = count,
                .dtype = dtype,
                .root = root},
               options, request);
}

weir_status weir_scatter(weir_comm* comm, const void* input, void* output, uint64_t count,
                         weir_dtype dtype, int32_t root, const weir_options* options) {
  return run(comm,
             {.kind = kScatter,
              .input = input,
              .output = output,
              .count = count,
              .dtype = dtype,
              .root = root},
             options);
}

weir_status weir_iscatter(weir_comm* comm, const void* input, void* output, uint64_t count,
                          weir_dtype dtype, int32_t root, const weir_options* options,
                          weir_request** request) {
  return start(comm,
               {.kind = kScatter,
                .input = input,
                .output = output,
                .count = count,
                .dtype = dtype,
                .root = root},
               options, request);
}

weir_status weir_alltoall(weir_comm* comm, const void* input, void* output, uint64_t count,
                          weir_dtype dtype, const weir_options* options) {
  return run(comm, {kAlltoall, input, output, count, dtype}, options);
}

weir_status weir_ialltoall(weir_comm* comm, const void* input, void* output, uint64_t count,
                           weir_dtype dtype, const weir_options* options, weir_request** request) {
  return start(comm, {kAlltoall, input, output, count, dtype}, options, request);
}

weir_status weir_alltoallv(weir_comm* comm, const void* input, const uint64_t* input_counts,
                           void* output, const uint64_t* output_counts, weir_dtype dtype,
                           const weir_options* options) {
  return run(comm,
             {.kind = kAlltoallv,
              .input = input,
              .output = output,
              .dtype = dtype,
              .input_counts = input_counts,
              .output_counts = output_counts},
             options);
}

weir_status weir_ialltoallv(weir_comm* comm, const void* input, const uint64_t* input_counts,
                            void* output, const uint64_t* output_counts, weir_dtype dtype,
                            const weir_options* options, weir_request** request) {
  return start(comm,
               {.kind = kAlltoallv,
                .input = input,
                .output = output,
                .dtype = dtype,
                .input_counts = input_counts,
                .output_counts = output_counts},
               options, request);
}

weir_status weir_send(weir_comm* comm, const void* input, uint64_t count, weir_dtype dtype,
                      int32_t peer, uint32_t tag, const weir_options* options) {
  return run(comm,
             {.kind = kMessage,
              .input = input,
              .count = count,
              .dtype = dtype,
              .side = Side::kSend,
              .peer = peer,
              .tag = tag},
             options);
}

weir_status weir_isend(weir_comm* comm, const void* input, uint64_t count, weir_dtype dtype,
                       int32_t peer, uint32_t tag, const weir_options* options,
                       weir_request** request) {
  return start(comm,
               {.kind = kMessage,
                .input = input,
                .count = count,
                .dtype = dtype,
                .side = Side::kSend,
                .peer = peer,
                .tag = tag},
               options, request);
}

weir_status weir_recv(weir_comm* comm, void* output, uint64_t count, weir_dtype dtype, int32_t peer,
                      uint32_t tag, const weir_options* options) {
  return run(comm,
             {.kind = kMessage,
              .output = output,
              .count = count,
              .dtype = dtype,
              .side = Side::kReceive,
              .peer = peer,
              .tag = tag},
             options);
}

weir_status weir_irecv(weir_comm* comm, void* output, uint64_t count, weir_dtype dtype,
                       int32_t peer, uint32_t tag, const weir_options* options,
                       weir_request** request) {
  return start(comm,
               {.kind = kMessage,
                .output = output,
                .count = count,
                .dtype = dtype,
                .side = Side::kReceive,
                .peer = peer,
                .tag = tag},
               options, request);
}
