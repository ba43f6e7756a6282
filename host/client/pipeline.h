// A communicator's unfinished collectives, moved through the channel in order. Those in ordinary
// memory are copied in and out in pieces, while the agent works on the pieces between.
// For one thread at a time.
#pragma once

#include <deque>
#include <memory>

#include "host/shm/channel.h"

namespace weir {

struct Operation {
  Submission submission;
  // For a staged operation, whose submission has its place in the stream; empty otherwise.
  ConstBytes input;
  Bytes output;
  // Keeps shared buffers alive.
  std::array<std::shared_ptr<const void>, 2> holds;
};

class Pipeline {
 public:
  explicit Pipeline(ClientEnd& channel) : channel_(channel) {}

  // Returns the operation's number. It has finished once `finished` is above that.
  uint64_t add(Operation operation);
  uint64_t finished() const { return finished_; }
  bool is_empty() const { return open_.empty(); }

  // Does a bounded amount of work, and returns whether there was any.
  bool advance();

  // Only collects results.
  bool drain();

  // Whether the other ranks depend on further calls of `advance`.
  bool has_input_left() const { return std::min(filled_, channel_.submitted()) < end(); }

  void abandon();

 private:
  struct Open : Operation {
    uint64_t staged_bytes = 0;
    uint64_t drained_bytes = 0;
  };

  uint64_t end() const { return finished_ + open_.size(); }
  Open& at(uint64_t number) { return open_[number - finished_]; }
  bool fill();
  bool submit();

  ClientEnd& channel_;
  std::deque<Open> open_;
  uint64_t finished_ = 0;
  uint64_t filled_ = 0;  // operations whose input is all in place
  uint64_t stream_end_ = 0;
  uint64_t stream_free_ = 0;  // the ring is in use from here on
};

}  // namespace weir
