// Starts, saves and stops a node's capture, as `weir capture` requests over a Unix socket. The main
// core owns it.
//
// A request is a JSON object with an `action`. The caller opens the file and passes its descriptor,
// so a daemon never writes where its caller could not. The reply is empty, or an error message.
#pragma once

#include <map>
#include <nlohmann/json.hpp>

#include "common/daemon/status_server.h"
#include "common/dpdk/dpdk_workers.h"
#include "common/os/unix_socket.h"

namespace weir {

class CaptureControl {
 public:
  CaptureControl(const Path& socket, Description description, DpdkWorkers& workers, Poller& poller);

  // `is_from_start`: the engine has not run yet, and `weir replay` can repeat its every turn.
  void start(CaptureTarget target, bool is_from_start);
  StatusWriter snapshot() const;

 private:
  void accept();
  void serve(int fd);
  void handle(Received request, Socket& caller);

  Listener listener_;
  Description description_;
  DpdkWorkers& workers_;
  Poller& poller_;
  std::map<int, Socket> callers_;
};

}  // namespace weir
