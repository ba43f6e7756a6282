// Serves a node's status socket from a thread of its own.
//
// The main core only copies counters, once for all the readers that are waiting. A cooldown
// follows, many times as long as the copy took, so no number of readers can take much of that
// core's time. A reader's snapshot is never older than its connection.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <nlohmann/json_fwd.hpp>
#include <thread>

#include "common/os/poller.h"
#include "common/os/unix_socket.h"

namespace weir {

// Adds one part of the status to the JSON. It owns copies of its data, so any thread may run it.
using StatusWriter = std::function<void(nlohmann::json&)>;
using StatusSnapshot = std::vector<StatusWriter>;

std::string render_status(const StatusSnapshot& snapshot);

class StatusServer {
 public:
  // `take_snapshot` runs on the main core, which dispatches `main_poller` and owns this object.
  StatusServer(const Listener& listener, Poller& main_poller,
               std::function<StatusSnapshot()> take_snapshot);
  StatusServer(const StatusServer&) = delete;
  StatusServer& operator=(const StatusServer&) = delete;
  ~StatusServer();

 private:
  struct Reader {
    Socket socket;
    std::shared_ptr<const std::string> text;
    size_t sent = 0;
    Time deadline{};
  };

  void answer_request();
  void serve();
  void accept_readers();
  std::optional<StatusSnapshot> request_snapshot();
  static bool send_more(Reader& reader, Time now);

  const Listener& listener_;
  Poller& main_poller_;
  std::function<StatusSnapshot()> take_snapshot_;
  Descriptor request_;  // an eventfd that wakes the main core
  Descriptor stop_;     // an eventfd that wakes the server thread

  std::condition_variable answered_;
  std::mutex mutex_;  // guards the next three
  std::optional<StatusSnapshot> snapshot_;
  Time next_snapshot_{};
  bool is_stopping_ = false;

  // Only the server thread uses these.
  Poller poller_;
  std::deque<Reader> readers_;
  std::thread thread_;
};

}  // namespace weir
