// The C functions for communicators, memory and requests.
#include <array>

#include "common/os/clock.h"
#include "host/client/handles.h"

namespace weir {
namespace {

thread_local std::array<char, 2048> last_error;
thread_local RankBits last_blamed;

// The size of weir_config in the first release, and so the smallest that is accepted.
constexpr size_t kFirstConfigSize = offsetof(weir_config, timeout_ms) + sizeof(uint64_t);

// A forked child must not run the destructor: the threads and the socket are its parent's.
template <class Handle>
void release(Handle* handle) {
  if (handle != nullptr && !handle->communicator->is_inherited()) delete handle;
}

Time deadline_after(uint64_t milliseconds) {
  return monotonic_now() + from_milliseconds(milliseconds);
}

}  // namespace

weir_status set_last_error(weir_status status, std::string_view text, const Ranks& blamed) {
  last_error[text.copy(last_error.data(), last_error.size() - 1)] = '\0';
  last_blamed = RankBits::of(blamed);
  return status;
}

int32_t copy_ranks(const Ranks& ranks, int32_t* output, int32_t capacity) {
  const auto count = static_cast<int32_t>(ranks.size());
  if (output != nullptr) std::copy_n(ranks.begin(), std::clamp(capacity, 0, count), output);
  return count;
}

weir_status finish_joining(weir_comm** comm) {
  const weir_status status = guarded([&] { (*comm)->communicator->wait_until_started(kNever); });
  if (status != WEIR_OK) weir_comm_destroy(std::exchange(*comm, nullptr));
  return status;
}

}  // namespace weir

using namespace weir;  // NOLINT(google-build-using-namespace): the C names must be global

const char* weir_version() { return WEIR_VERSION; }

const char* weir_last_error() { return last_error.data(); }

int32_t weir_last_error_ranks(int32_t* ranks, int32_t capacity) {
  int32_t count = 0;
  guarded([&] { count = copy_ranks(last_blamed.read(), ranks, capacity); });
  return count;
}

weir_status weir_comm_icreate(const weir_config* config, weir_comm** comm) {
  return guarded([&] {
    required(comm, "comm") = nullptr;
    *comm = new weir_comm{
        std::make_shared<Communicator>(resolve_settings(read_growable(config, kFirstConfigSize)))};
  });
}

weir_status weir_comm_ready(weir_comm* comm, uint64_t wait_ms, int* ready) {
  return guarded([&] {
    required(ready, "ready") = 0;
    *ready = communicator_of(comm, "comm")->wait_until_started(deadline_after(wait_ms)) ? 1 : 0;
  });
}

weir_status weir_comm_create(const weir_config* config, weir_comm** comm) {
  const weir_status status = weir_comm_icreate(config, comm);
  return status == WEIR_OK ? finish_joining(comm) : status;
}

weir_status weir_find_host(int32_t rank, const char** host) {
  return guarded([&] {
    thread_local std::string found;
    required(host, "host") = nullptr;
    if (rank < 0) throw StatusError(WEIR_ERROR_INVALID, "rank {} is impossible", rank);
    found = find_host(FabricDir::from_environment(), nullptr, rank);
    *host = found.c_str();
  });
}

int32_t weir_comm_rank(const weir_comm* comm) {
  return comm == nullptr ? -1 : comm->communicator->settings().rank;
}

int32_t weir_comm_size(const weir_comm* comm) {
  return comm == nullptr ? -1 : comm->communicator->settings().size;
}

uint64_t weir_comm_finished(const weir_comm* comm) {
  uint64_t finished = 0;
  guarded([&] { finished = communicator_of(comm, "comm")->finished_collectives(); });
  return finished;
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

weir_status weir_wait(weir_request* request) {
  const weir_status status = guarded([&] {
    const auto communicator = communicator_of(request, "request");
    communicator->wait(request->ticket, kNever);
    communicator->throw_if_failed(request->ticket);
  });
  release(request);
  return status;
}

weir_status weir_test_for(weir_request* request, uint64_t wait_ms, int* done) {
  return guarded([&] {
    required(done, "done") = 0;
    const auto communicator = communicator_of(request, "request");
    *done = communicator->wait(request->ticket, deadline_after(wait_ms)) ? 1 : 0;
  });
}

weir_status weir_test(weir_request* request, int* done) { return weir_test_for(request, 0, done); }
