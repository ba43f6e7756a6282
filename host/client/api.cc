// The C functions: they check their arguments, and turn every exception into a status.
#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "common/os/clock.h"
#include "host/client/communicator.h"

struct weir_comm {
  std::shared_ptr<weir::Communicator> communicator;
};

struct weir_request {
  std::shared_ptr<weir::Communicator> communicator;
  uint64_t collective = 0;
};

namespace weir {
namespace {

static_assert(static_cast<DataType>(WEIR_FLOAT64) == DataType::kFloat64);
static_assert(static_cast<Op>(WEIR_XOR) == Op::kXor);

thread_local std::array<char, 2048> last_error;

weir_status remember(weir_status status, std::string_view text) {
  last_error[text.copy(last_error.data(), last_error.size() - 1)] = '\0';
  return status;
}

template <class Body>
weir_status guarded(Body body) noexcept {
  try {
    body();
    return WEIR_OK;
  } catch (const StatusError& error) {
    return remember(error.status(), error.what());
  } catch (const std::exception& error) {
    return remember(WEIR_ERROR_SYSTEM, error.what());
  }
}

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) throw StatusError(WEIR_ERROR_INVALID, "`{}` is NULL", name);
  return *pointer;
}

// A share of it, since another thread may destroy the handle while this one waits.
template <class Handle>
std::shared_ptr<Communicator> communicator_of(Handle* handle, const char* name) {
  auto communicator = required(handle, name).communicator;
  if (communicator->is_inherited()) {
    throw StatusError(
        WEIR_ERROR_INVALID,
        "this communicator belongs to the parent process; create a new one after fork");
  }
  return communicator;
}

// Reads a struct from a caller who was compiled against an older or a newer header.
template <class T>
T read_growable(const T* given, size_t first_size) {
  T value{};
  if (given == nullptr) return value;
  const ConstBytes bytes(reinterpret_cast<const uint8_t*>(given), given->struct_size);
  if (bytes.size() < first_size || bytes.size() > 4096) {
    throw StatusError(WEIR_ERROR_INVALID, "`struct_size` is wrong; begin from the _INIT macro");
  }
  const size_t known = std::min(bytes.size(), sizeof value);
  if (std::ranges::any_of(bytes.subspan(known), [](uint8_t byte) { return byte != 0; })) {
    throw StatusError(WEIR_ERROR_INVALID, "an option is set that libweir {} lacks", WEIR_VERSION);
  }
  std::memcpy(&value, given, known);
  return value;
}

// The sizes that the structs had in the first release.
constexpr size_t kFirstConfigSize = offsetof(weir_config, timeout_ms) + sizeof(uint64_t);
constexpr size_t kFirstOptionsSize = offsetof(weir_options, timeout_ms) + sizeof(uint64_t);

Signature signature_of(uint64_t count, unsigned dtype, unsigned op, uint64_t flags) {
  if (dtype > WEIR_FLOAT64 || op > WEIR_XOR || (flags & ~uint64_t{WEIR_REPRODUCIBLE}) != 0) {
    throw StatusError(WEIR_ERROR_INVALID, "unknown dtype ({}), op ({}) or flags ({:#x})", dtype, op,
                      flags);
  }
  const Signature signature{.count = count,
                            .type = static_cast<DataType>(dtype),
                            .op = static_cast<Op>(op),
                            .reproducible = (flags & WEIR_REPRODUCIBLE) != 0};
  if (!is_supported(signature.type, signature.op)) {
    throw StatusError(WEIR_ERROR_INVALID, "the bitwise op '{}' needs an integer type, not {}",
                      name_of(signature.op), name_of(signature.type));
  }
  if (count > kMaxCount) throw StatusError(WEIR_ERROR_INVALID, "the count {} is too large", count);
  return signature;
}

Call call_of(const void* input, void* output, uint64_t count, unsigned dtype, unsigned op,
             const weir_options* given) {
  const weir_options options = read_growable(given, kFirstOptionsSize);
  Call call{signature_of(count, dtype, op, options.flags), static_cast<const uint8_t*>(input),
            static_cast<uint8_t*>(output)};
  if (options.timeout_ms != 0) call.timeout = from_milliseconds(options.timeout_ms);
  if (count == 0) return call;

  const auto from = reinterpret_cast<uintptr_t>(&required(call.input, "input"));
  const auto to = reinterpret_cast<uintptr_t>(&required(call.output, "output"));
  if (from != to && std::max(from, to) - std::min(from, to) < call.signature.bytes()) {
    throw StatusError(WEIR_ERROR_INVALID, "input and output overlap; make them the same, or apart");
  }
  return call;
}

// A forked child must not run the destructor: the threads and the socket are its parent's.
template <class Handle>
void release(Handle* handle) {
  if (handle != nullptr && !handle->communicator->is_inherited()) delete handle;
}

Time deadline_after(uint64_t milliseconds) {
  return monotonic_now() + from_milliseconds(milliseconds);
}

}  // namespace
}  // namespace weir

using namespace weir;  // NOLINT(google-build-using-namespace): the C names must be global

const char* weir_version() { return WEIR_VERSION; }

const char* weir_last_error() { return last_error.data(); }

weir_status weir_comm_icreate(const weir_config* config, weir_comm** comm) {
  return guarded([&] {
    required(comm, "comm") = nullptr;
    auto handle = std::make_unique<weir_comm>();
    handle->communicator =
        std::make_shared<Communicator>(resolve_settings(read_growable(config, kFirstConfigSize)));
    *comm = handle.release();
  });
}

weir_status weir_comm_ready(weir_comm* comm, uint64_t wait_ms, int* ready) {
  return guarded([&] {
    required(ready, "ready") = 0;
    *ready = communicator_of(comm, "comm")->wait_until_started(deadline_after(wait_ms)) ? 1 : 0;
  });
}

weir_status weir_comm_create(const weir_config* config, weir_comm** comm) {
  if (const weir_status status = weir_comm_icreate(config, comm); status != WEIR_OK) return status;
  const weir_status status = guarded([&] { (*comm)->communicator->wait_until_started(kNever); });
  if (status != WEIR_OK) weir_comm_destroy(std::exchange(*comm, nullptr));
  return status;
}

int32_t weir_comm_rank(const weir_comm* comm) {
  return comm == nullptr ? -1 : comm->communicator->settings().rank;
}

int32_t weir_comm_size(const weir_comm* comm) {
  return comm == nullptr ? -1 : comm->communicator->settings().size;
}

weir_status weir_comm_abort(weir_comm* comm) {
  return guarded([&] { communicator_of(comm, "comm")->close(true); });
}

weir_status weir_comm_destroy(weir_comm* comm) {
  return guarded([&] {
    if (comm != nullptr && !comm->communicator->is_inherited()) comm->communicator->close(false);
    release(comm);
  });
}

weir_status weir_alloc(size_t bytes, void** memory) {
  return guarded([&] {
    required(memory, "memory") = nullptr;
    *memory = SharedHeap::instance().allocate(bytes);
  });
}

weir_status weir_free(void* memory) {
  return guarded([&] {
    if (memory != nullptr && !SharedHeap::instance().free(memory)) {
      throw StatusError(WEIR_ERROR_INVALID,
                        "this memory is not from weir_alloc, or is free already");
    }
  });
}

weir_status weir_allreduce(weir_comm* comm, const void* input, void* output, uint64_t count,
                           weir_dtype dtype, weir_op op, const weir_options* options) {
  return guarded([&] {
    const auto communicator = communicator_of(comm, "comm");
    const uint64_t collective =
        communicator->post(call_of(input, output, count, dtype, op, options), true);
    communicator->wait(collective, kNever);
    communicator->throw_if_failed(collective);
  });
}

weir_status weir_iallreduce(weir_comm* comm, const void* input, void* output, uint64_t count,
                            weir_dtype dtype, weir_op op, const weir_options* options,
                            weir_request** request) {
  return guarded([&] {
    required(request, "request") = nullptr;
    const auto communicator = communicator_of(comm, "comm");
    auto handle = std::make_unique<weir_request>(weir_request{communicator});
    handle->collective =
        communicator->post(call_of(input, output, count, dtype, op, options), false);
    *request = handle.release();
  });
}

weir_status weir_wait(weir_request* request) {
  const weir_status status = guarded([&] {
    const auto communicator = communicator_of(request, "request");
    communicator->wait(request->collective, kNever);
    communicator->throw_if_failed(request->collective);
  });
  release(request);
  return status;
}

weir_status weir_test_for(weir_request* request, uint64_t wait_ms, int* done) {
  return guarded([&] {
    required(done, "done") = 0;
    const auto communicator = communicator_of(request, "request");
    *done = communicator->wait(request->collective, deadline_after(wait_ms)) ? 1 : 0;
  });
}

weir_status weir_test(weir_request* request, int* done) { return weir_test_for(request, 0, done); }
