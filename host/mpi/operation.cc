#include "host/mpi/operation.h"

#include <algorithm>
#include <climits>
#include <span>
#include <utility>

#include "host/mpi/errors.h"

namespace weir::mpi {
namespace {

uint64_t size_of(MPI_Datatype type) {
  MPI_Count size = 0;
  require(PMPI_Type_size_x(type, &size));
  return static_cast<uint64_t>(size);
}

MPI_Count extent_of(MPI_Datatype type) {
  MPI_Count lower_bound = 0;
  MPI_Count extent = 0;
  require(PMPI_Type_get_extent_x(type, &lower_bound, &extent));
  return extent;
}

void pack(const void* input, MPI_Count count, MPI_Datatype type, std::span<uint8_t> output) {
  int position = 0;
  require(PMPI_Pack(input, static_cast<int>(count), type, output.data(),
                    static_cast<int>(output.size()), &position, MPI_COMM_SELF));
}

void require_weir_call(weir_status status) {
  if (status == WEIR_OK) return;
  throw CallError(status == WEIR_ERROR_INVALID ? MPI_ERR_BUFFER : MPI_ERR_OTHER, weir_last_error());
}

void check_buffers(const Call& call) {
  if (call.output == MPI_IN_PLACE)
    throw CallError(MPI_ERR_BUFFER, "the receive buffer is MPI_IN_PLACE");
  // Open MPI lets a single element pass, and programs rely on that.
  if (call.input == call.output && call.count > 1)
    throw CallError(MPI_ERR_BUFFER, "both buffers are the same; use MPI_IN_PLACE");
}

}  // namespace

std::variant<Takeable, Choice> examine(const Call& call, int ranks) {
  if (call.type == MPI_DATATYPE_NULL || call.root < 0 || call.root >= ranks)
    return Choice::kInvalid;
  const int blocks = call.scatters() || call.function == Function::kAllgather ? ranks : 1;
  uint64_t count = 0;
  for (int block = 0; block < blocks; ++block) {
    if (call.count_of(block) < 0) return Choice::kInvalid;
    count += static_cast<uint64_t>(call.count_of(block));
  }
  Takeable takeable{count * size_of(call.type)};
  // MPI returns from these without waiting for the other ranks.
  if (takeable.bytes == 0) return Choice::kEmpty;
  // Another rank may have a derived type for the same bytes, and MPI_Pack counts with an int.
  if (!call.reduces() && takeable.bytes > INT_MAX) return Choice::kTooLarge;
  if (!call.reduces()) return takeable;
  const auto reduction = translate(call.type, call.op);
  if (const auto* reason = std::get_if<Choice>(&reduction)) return *reason;
  takeable.reduction = std::get<Reduction>(reduction);
  return takeable;
}

void Operation::start(auto function, auto... arguments) {
  weir_request* request = nullptr;
  require_weir_call(function(job_->comm.get(), arguments..., &options_, &request));
  requests_.emplace_back(request, weir_wait);
}

Operation::Operation(const Call& call, const Takeable& takeable, Communicator& communicator)
    : call_(call),
      rank_(communicator.rank()),
      ranks_(communicator.size()),
      job_(communicator.job()) {
  if (call.may_block()) options_.flags = WEIR_WAITS_AT_ONCE;
  if (takeable.reduction) {
    start_reduction(*takeable.reduction, takeable.bytes);
  } else if (call.function == Function::kBcast) {
    start_broadcast(takeable.bytes);
  } else {
    start_allgather(takeable.bytes);
  }
}

void Operation::start_reduction(const Reduction& reduction, uint64_t bytes) {
  const bool is_rooted = call_.function == Function::kReduce;
  if (!is_rooted || rank_ == call_.root) check_buffers(call_);
  if (job_->is_reproducible && reduction.depends_on_order()) options_.flags |= WEIR_REPRODUCIBLE;
  const uint64_t count = bytes / size_of(call_.type) * reduction.parts;
  const auto* input =
      static_cast<const uint8_t*>(call_.input == MPI_IN_PLACE ? call_.output : call_.input);
  if (reduction.is_logical && input != nullptr) {
    input_copy_.resize(bytes);
    write_truth_values(reduction.dtype, count, input, input_copy_.data());
    input = input_copy_.data();
  }
  if (call_.scatters()) return start_reduce_scatter(input, reduction);
  is_rooted
      ? start(weir_ireduce, input, call_.output, count, reduction.dtype, reduction.op, call_.root)
      : start(weir_iallreduce, input, call_.output, count, reduction.dtype, reduction.op);
}

// Blocks of different sizes are reduced one by one.
void Operation::start_reduce_scatter(const uint8_t* input, const Reduction& reduction) {
  const uint64_t element_bytes = size_of(call_.type);
  const auto count_of = [&](int rank) { return static_cast<uint64_t>(call_.count_of(rank)); };
  void* output = call_.output;
  // In place, MPI wants the result at the start of the input, and Weir in the rank's own block.
  if (input == output) {
    output_copy_.resize(count_of(rank_) * element_bytes);
    output = output_copy_.data();
    deliver_ = [this] { std::ranges::copy(output_copy_, static_cast<uint8_t*>(call_.output)); };
  }
  bool is_even = true;
  for (int rank = 1; rank < ranks_; ++rank) is_even &= count_of(rank) == count_of(0);
  if (is_even) {
    return start(weir_ireduce_scatter, input, output, count_of(0) * reduction.parts,
                 reduction.dtype, reduction.op);
  }
  for (int rank = 0; rank < ranks_; input += count_of(rank++) * element_bytes) {
    start(weir_ireduce, input, output, count_of(rank) * reduction.parts, reduction.dtype,
          reduction.op, rank);
  }
}

// Where the output's bytes go, for `count` elements in all.
uint8_t* Operation::packed_output(uint64_t bytes, MPI_Count count) {
  if (is_plain(call_.type)) return static_cast<uint8_t*>(call_.output);
  output_copy_.resize(bytes);
  deliver_ = [this, count] {
    int position = 0;
    require(PMPI_Unpack(output_copy_.data(), static_cast<int>(output_copy_.size()), &position,
                        call_.output, static_cast<int>(count), call_.type, MPI_COMM_SELF));
  };
  return output_copy_.data();
}

void Operation::start_broadcast(uint64_t bytes) {
  uint8_t* const data = packed_output(bytes, call_.count);
  if (rank_ == call_.root && std::exchange(deliver_, nullptr))
    pack(call_.output, call_.count, call_.type, output_copy_);
  start(weir_ibroadcast, data, data, bytes, WEIR_UINT8, call_.root);
}

void Operation::start_allgather(uint64_t bytes) {
  if (call_.output == MPI_IN_PLACE) check_buffers(call_);
  const uint64_t block_bytes = bytes / static_cast<uint64_t>(ranks_);
  if (call_.input == MPI_IN_PLACE) {
    call_.input = static_cast<uint8_t*>(call_.output) + rank_ * call_.count * extent_of(call_.type);
    call_.input_count = call_.count;
    call_.input_type = call_.type;
  }
  if (static_cast<uint64_t>(call_.input_count) * size_of(call_.input_type) != block_bytes)
    throw CallError(MPI_ERR_TRUNCATE, "the blocks that are sent and received differ in size");
  if (!is_plain(call_.input_type)) {
    input_copy_.resize(block_bytes);
    pack(call_.input, call_.input_count, call_.input_type, input_copy_);
    call_.input = input_copy_.data();
  }
  start(weir_iallgather, call_.input, packed_output(bytes, call_.count * ranks_), block_bytes,
        WEIR_UINT8);
}

// Collectives finish in order. A failure counts as done, and `finish` then reports it.
bool Operation::test(uint64_t wait_ms) {
  int done = 0;
  return weir_test_for(requests_.back().get(), wait_ms, &done) != WEIR_OK || done != 0;
}

void Operation::finish() {
  for (Request& request : requests_) require_weir_call(weir_wait(request.release()));
  if (deliver_) deliver_();
}

}  // namespace weir::mpi
