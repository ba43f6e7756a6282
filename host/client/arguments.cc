#include "host/client/arguments.h"

namespace weir {
namespace {

static_assert(static_cast<DataType>(WEIR_FLOAT64) == DataType::kFloat64);
static_assert(static_cast<Op>(WEIR_XOR) == Op::kXor);

// The size that the struct had in the first release.
constexpr size_t kFirstOptionsSize = offsetof(weir_options, timeout_ms) + sizeof(uint64_t);

void check_count(uint64_t count) {
  if (count > kMaxCount) throw StatusError(WEIR_ERROR_INVALID, "the count {} is too large", count);
}

Signature signature_of(const Communicator& communicator, const Arguments& given, uint64_t flags) {
  if (given.dtype > WEIR_FLOAT64 || given.op > WEIR_XOR ||
      (flags & ~uint64_t{WEIR_REPRODUCIBLE}) != 0) {
    throw StatusError(WEIR_ERROR_INVALID, "unknown dtype ({}), op ({}) or flags ({:#x})",
                      given.dtype, given.op, flags);
  }
  check_count(given.count);
  Signature signature{.count = given.count,
                      .kind = given.kind,
                      .type = static_cast<DataType>(given.dtype),
                      .op = static_cast<Op>(given.op),
                      .root = rank_in(communicator, given.root, "root")};
  // All that only moves data is reproducible anyway.
  signature.reproducible = signature.reduces() && (flags & WEIR_REPRODUCIBLE) != 0;
  if (!is_supported(signature.type, signature.op)) {
    throw StatusError(WEIR_ERROR_INVALID, "the bitwise op '{}' needs an integer type, not {}",
                      name_of(signature.op), name_of(signature.type));
  }
  return signature;
}

void add_tolerance(Signature& signature, const weir_options& options) {
  const bool is_fraction = options.tolerance >= 0 && options.tolerance < 1;
  if (!is_fraction || options.missing > WEIR_ZERO) {
    throw StatusError(WEIR_ERROR_INVALID,
                      "a tolerance is a fraction from 0 to below 1, like 0.01, and `missing` is "
                      "rescale (0) or zero (1); they are {} and {}",
                      options.tolerance, options.missing);
  }
  if (options.tolerance == 0) return;
  if (signature.reproducible) {
    throw StatusError(
        WEIR_ERROR_INVALID,
        "a reproducible result cannot have a tolerance, since losses vary; drop one of the two");
  }
  if (!signature.can_tolerate()) {
    throw StatusError(WEIR_ERROR_INVALID,
                      "only an allreduce, reduce or reduce_scatter of floats, with sum or avg, can "
                      "have a tolerance; this is {} of {}{}",
                      name_of(signature.kind), name_of(signature.type),
                      signature.reduces() ? fmt::format(" with {}", name_of(signature.op)) : "");
  }
  signature.tolerance = tolerance_of(options.tolerance);
  if (signature.tolerance > 0) signature.missing = static_cast<Missing>(options.missing);
}

std::span<const uint64_t> counts_of(const uint64_t* given, uint16_t ranks, const char* name) {
  const std::span counts(&required(given, name), ranks);
  std::ranges::for_each(counts, check_count);
  return counts;
}

void check_buffers(const Call& call, Rank rank, uint16_t ranks) {
  const BufferSizes sizes = buffer_sizes(call, rank, ranks);
  if (sizes.input > 0) required(call.input, "input");
  if (sizes.output > 0) required(call.output, "output");
  if (sizes.input == 0 || sizes.output == 0 || is_in_place(call, rank, ranks)) return;
  const auto from = reinterpret_cast<uintptr_t>(call.input);
  const auto to = reinterpret_cast<uintptr_t>(call.output);
  if (from <= to ? to - from >= sizes.input : from - to >= sizes.output) return;
  const char* const remedy =
      call.signature.kind >= CollectiveKind::kAlltoall ? "an all-to-all cannot be in place"
      : sizes.input == sizes.output
          ? "make them the same, or apart"
          : "make the smaller this rank's block of the larger, or keep them apart";
  throw StatusError(WEIR_ERROR_INVALID, "input and output overlap; {}", remedy);
}

Call call_of(const Communicator& communicator, const Arguments& given, const Signature& signature) {
  Call call{signature, static_cast<const uint8_t*>(given.input),
            static_cast<uint8_t*>(given.output)};
  if (given.kind == CollectiveKind::kAlltoallv) {
    call.input_counts = counts_of(given.input_counts, communicator.size(), "input_counts");
    call.output_counts = counts_of(given.output_counts, communicator.size(), "output_counts");
  }
  check_buffers(call, communicator.rank(), communicator.size());
  return call;
}

Transfer message_of(const Communicator& communicator, const Arguments& given,
                    const Signature& signature) {
  const bool is_send = given.side == Side::kSend;
  uint8_t* const data = is_send ? data_to_send(given.input) : static_cast<uint8_t*>(given.output);
  if (signature.count > 0) required(data, is_send ? "input" : "output");
  return {given.side, rank_in(communicator, given.peer, "peer"), given.tag, signature, data};
}

Ticket post(Communicator& communicator, const Arguments& given, const weir_options* given_options,
            bool caller_will_wait) {
  const weir_options options = read_growable(given_options, kFirstOptionsSize);
  Signature signature = signature_of(communicator, given, options.flags);
  add_tolerance(signature, options);
  CallOptions call_options{.caller_will_wait = caller_will_wait, .losses = options.losses};
  if (options.losses != nullptr) options.losses->forgiven = options.losses->chunks = 0;
  if (options.timeout_ms != 0) call_options.timeout = from_milliseconds(options.timeout_ms);
  return given.kind == CollectiveKind::kMessage
             ? communicator.post(message_of(communicator, given, signature), call_options)
             : communicator.post(call_of(communicator, given, signature), call_options);
}

}  // namespace

weir_status run(weir_comm* comm, const Arguments& arguments, const weir_options* options) {
  return guarded([&] {
    const auto communicator = communicator_of(comm, "comm");
    const Ticket ticket = post(*communicator, arguments, options, true);
    communicator->wait(ticket, kNever);
    communicator->throw_if_failed(ticket);
  });
}

weir_status start(weir_comm* comm, const Arguments& arguments, const weir_options* options,
                  weir_request** request) {
  return guarded([&] {
    required(request, "request") = nullptr;
    auto handle = std::make_unique<weir_request>(weir_request{communicator_of(comm, "comm")});
    handle->ticket = post(*handle->communicator, arguments, options, false);
    *request = handle.release();
  });
}

}  // namespace weir
