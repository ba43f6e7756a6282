// Writes to a file on a thread of its own, so that a slow disk never holds up packets.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <string>
#include <thread>

#include "common/os/descriptor.h"

namespace weir {

class Spool {
 public:
  // If a write fails, the thread reports it once on stderr under `name`, and discards the rest.
  Spool(Descriptor file, std::string name);
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;
  ~Spool() { finish(); }

  // Waits until all is written. Nothing may be added after this.
  void finish();

  // Takes the bytes. Leaves an empty string, which reuses a written buffer if there is one.
  void add(std::string& bytes);
  size_t waiting_bytes() const { return waiting_bytes_.load(std::memory_order_relaxed); }
  // The errno of the failed write, or 0.
  int error() const { return error_; }

 private:
  void work();

  Descriptor file_;
  std::string name_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::deque<std::string> waiting_;
  std::string spare_;
  bool is_ending_ = false;
  std::atomic<size_t> waiting_bytes_ = 0;
  std::atomic<int> error_ = 0;
  std::thread thread_;
};

}  // namespace weir
