// A collective as an MPI program made it, and the ways that it can go.
#pragma once

#include <mpi.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace weir::mpi {

enum class Function : uint8_t {
  kAllreduce,
  kIallreduce,
  kReduce,
  kReduceScatter,
  kReduceScatterBlock,
  kBcast,
  kAllgather,
};

inline constexpr auto kFunctionNames = std::to_array<std::string_view>(
    {"MPI_Allreduce", "MPI_Iallreduce", "MPI_Reduce", "MPI_Reduce_scatter",
     "MPI_Reduce_scatter_block", "MPI_Bcast", "MPI_Allgather"});

constexpr std::string_view name_of(Function function) {
  return kFunctionNames[static_cast<size_t>(function)];
}

struct Call {
  Function function{};
  MPI_Comm comm{};
  const void* input = nullptr;
  void* output = nullptr;
  MPI_Count count = 0;  // in one block of the output
  MPI_Datatype type{};
  MPI_Op op = MPI_OP_NULL;
  int root = 0;
  // MPI_Allgather describes its input separately.
  MPI_Count input_count = 0;
  MPI_Datatype input_type{};
  // MPI_Reduce_scatter has a count for each rank, in one of two widths.
  const int* counts = nullptr;
  const MPI_Count* large_counts = nullptr;
  MPI_Request* request = nullptr;

  bool may_block() const { return function != Function::kIallreduce; }
  bool reduces() const { return function < Function::kBcast; }
  bool scatters() const {
    return function == Function::kReduceScatter || function == Function::kReduceScatterBlock;
  }
  MPI_Count count_of(int rank) const {
    return counts != nullptr ? counts[rank] : large_counts != nullptr ? large_counts[rank] : count;
  }
};

// Taken by Weir, or the reason why it was passed on to MPI.
enum class Choice : uint8_t {
  kTaken,
  kEmpty,
  kType,
  kOp,
  kTooLarge,
  kOneRank,
  kIntercommunicator,
  kUntried,
  kSlower,
  kNotYetJoined,
  kNotJoined,
  kInvalid,
};

}  // namespace weir::mpi
