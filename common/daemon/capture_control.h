// Switches a node's capture on and off, as `weir capture` asks over a socket.
//
// A request is a JSON object with an `action`. The caller opens the file and passes its descriptor,
// so a daemon never writes where its caller could not. The answer is empty, or an error.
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

  // `is_from_start`: the core has not had a turn yet, and is one that can be replayed.
  void start(CaptureTarget target, bool is_from_start);
  StatusWriter snapshot() const;

 private:
  void accept();
  void serve(int fd);
  void obey(Received request, Socket& caller);

  Listener listener_;
  Description description_;
  DpdkWorkers& workers_;
  Poller& poller_;
  std::map<int, Socket> callers_;
};

}  // namespace weir
