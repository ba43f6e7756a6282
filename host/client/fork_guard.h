// Keeps forked children, such as data loaders, from using their parent's agent connections.
#pragma once

#include <cstdint>
#include <functional>

#include "common/os/unix_socket.h"

namespace weir {

// A socket that is closed in every forked child. The agent learns of a rank's death when its
// socket closes, so no child may hold that open.
class UnsharedSocket : public Socket {
 public:
  // No fork happens while `open` runs.
  explicit UnsharedSocket(const std::function<Socket()>& open);
  UnsharedSocket(const UnsharedSocket&) = delete;
  UnsharedSocket& operator=(const UnsharedSocket&) = delete;
  ~UnsharedSocket();
};

// Differs between a process and its forked children. Cheaper than getpid.
uint64_t fork_generation();

}  // namespace weir
