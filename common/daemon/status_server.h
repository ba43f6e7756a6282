// Serves a node's status socket from a thread of its own.
//
// The packet thread only copies counters, once for all the readers that are waiting. It then rests
// from that for many times as long as it took, so no number of readers can take much of its time.
// A reader's snapshot is never older than its connection.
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

// Adds a part of the status to its JSON. It owns copies of all that it shows, and runs anywhere.
using StatusWriter = std::function<void(nlohmann::json&)>;
using StatusSnapshot = std::vector<StatusWriter>;

std::string render_status(const StatusSnapshot& snapshot);

class StatusServer {
 public:
  // `take_snapshot` runs on the thread that dispatches `packet_poller`, which makes and ends this.
  StatusServer(const Listener& listener, Poller& packet_poller,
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
  void serve_newcomers();
  std::optional<StatusSnapshot> request_snapshot();
  static bool is_done_with(Reader& reader, Time now);

  const Listener& listener_;
  Poller& packet_poller_;
  std::function<StatusSnapshot()> take_snapshot_;
  Descriptor request_;  // an eventfd that wakes the packet thread
  Descriptor stop_;     // one that wakes the server

  std::mutex mutex_;  // guards the next four
  std::condition_variable answered_;
  std::optional<StatusSnapshot> snapshot_;
  Time next_snapshot_{};
  bool is_stopping_ = false;

  // The server's own.
  Poller poller_;
  std::deque<Reader> readers_;
  std::thread thread_;
};

}  // namespace weir
