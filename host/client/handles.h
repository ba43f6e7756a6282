// What the C functions share: their handles, and turning every exception into a status.
#pragma once

#include <algorithm>
#include <cstring>
#include <memory>

#include "host/client/shrinker.h"

struct weir_comm {
  std::shared_ptr<weir::Communicator> communicator;
  std::shared_ptr<weir::Shrinker> shrinker = std::make_shared<weir::Shrinker>(communicator);
  // If shrinking made this communicator: the verdict that it came from.
  std::optional<weir::control::Verdict> origin;
};

struct weir_request {
  std::shared_ptr<weir::Communicator> communicator;
  weir::Ticket ticket;
};

namespace weir {

// Stores the rest for this thread's weir_last_error and weir_last_error_ranks, and returns
// `status`.
weir_status set_last_error(weir_status status, std::string_view text, const Ranks& blamed = {});

// Copies as many ranks as fit, and returns how many there are.
int32_t copy_ranks(const Ranks& ranks, int32_t* output, int32_t capacity);

template <class Body>
weir_status guarded(Body body) noexcept {
  try {
    body();
    return WEIR_OK;
  } catch (const StatusError& error) {
    return set_last_error(error.status(), error.what(), error.blamed());
  } catch (const AccessDenied& error) {
    return set_last_error(WEIR_ERROR_REFUSED, error.what());
  } catch (const std::exception& error) {
    return set_last_error(WEIR_ERROR_SYSTEM, error.what());
  }
}

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) throw StatusError(WEIR_ERROR_INVALID, "`{}` is NULL", name);
  return *pointer;
}

// Returns a reference of its own, since another thread may destroy the handle while this one waits.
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

inline Rank rank_in(const Communicator& communicator, int32_t rank, const char* name) {
  if (rank < 0 || rank >= communicator.size()) {
    throw StatusError(WEIR_ERROR_INVALID, "{} {} is not a rank of this communicator, which has {}",
                      name, rank, communicator.size());
  }
  return static_cast<Rank>(rank);
}

// Waits for a communicator that has begun to join, and destroys it if that fails.
weir_status finish_joining(weir_comm** comm);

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
    throw StatusError(WEIR_ERROR_INVALID,
                      "an option is set that libweir {} lacks: the program's struct has {} bytes, "
                      "and the library's {}; upgrade Weir, or leave the later fields zero",
                      WEIR_VERSION, bytes.size(), sizeof value);
  }
  std::memcpy(&value, given, known);
  return value;
}

}  // namespace weir
