#include "common/capture/spool.h"

#include "common/os/files.h"
#include "common/os/thread.h"

namespace weir {

Spool::Spool(Descriptor file, std::string name)
    : file_(std::move(file)),
      name_(std::move(name)),
      thread_(start_unpinned_thread([this] { work(); })) {}

void Spool::finish() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
  }
  has_work_.notify_one();
  thread_.join();
}

void Spool::add(std::string& bytes) {
  if (bytes.empty()) return;
  {
    const std::lock_guard lock(mutex_);
    waiting_bytes_ += bytes.size();
    waiting_.push_back(std::exchange(bytes, std::exchange(spare_, {})));
  }
  has_work_.notify_one();
}

void Spool::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    has_work_.wait(lock, [&] { return is_ending_ || !waiting_.empty(); });
    if (waiting_.empty()) return;
    std::string bytes = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    if (error_ == 0 && !write_all(file_, bytes)) {
      error_ = errno;
      fmt::print(stderr, "weir: {} ends here: {}\n", name_,
                 std::generic_category().message(error_));
    }
    waiting_bytes_ -= bytes.size();
    bytes.clear();
    lock.lock();
    spare_ = std::move(bytes);
  }
}

}  // namespace weir
