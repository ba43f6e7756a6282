// A communicator's unfinished point-to-point transfers. One in ordinary memory is staged through a
// ring of shared memory: whole if it fits, else streamed in slices. Those within the host go to its
// messenger instead. For one thread at a time.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "host/client/shared_bytes.h"
#include "host/stage/host_messenger.h"

namespace weir {

// How many of one request's transfers are unfinished.
using Countdown = std::shared_ptr<size_t>;

class P2pQueue {
 public:
  // A transfer and its memory. Destroying one that was never posted has no side effects.
  struct P2pOp {
    Transfer transfer;
    SharedBytes buffer;
    bool is_staged = false;
    std::shared_ptr<void> keep_alive;  // the caller's allocation, in case of weir_free
  };

  // `make_ring` allocates kTransferRingBytes of shared memory.
  P2pQueue(ClientEnd& channel, std::function<SharedBytes()> make_ring)
      : channel_(channel), make_ring_(std::move(make_ring)) {}

  // Before the first `prepare`. The caller advances the messenger.
  void use(HostMessenger& messenger) { host_ = &messenger; }

  // `shared` is the caller's buffer if the agent can reach it. Otherwise the op gets a ring.
  P2pOp prepare(const Transfer& transfer, std::optional<SharedBytes> shared);
  size_t room() const { return kMaxTransfers - open_count_; }
  void post(P2pOp op, Countdown countdown, Time now);

  // Both return whether there was work. `drain` only collects finished transfers.
  bool advance();
  bool drain();

  // Watches do not count.
  bool is_empty() const { return open_count_ == watches_; }
  // Whether the other ranks depend on further calls of `advance`.
  bool is_streaming() const { return !streaming_.empty(); }
  // Whether a transfer ended in memory that another communicator had revoked. It never finishes.
  bool has_lost_buffer() const { return has_lost_buffer_; }
  void revoke_buffers() const;
  void abandon();

 private:
  struct Open : P2pOp {
    Countdown countdown;
    uint64_t copied_bytes = 0;
  };

  Open& at(TransferId id) { return open_[static_cast<size_t>(id)]; }
  bool is_local(const Transfer& transfer) const {
    return host_ != nullptr && host_->reaches(transfer.peer);
  }
  TransferId take_id();
  std::optional<TransferId> take_finished();
  static bool copy_up_to(Open& open, uint64_t limit);

  ClientEnd& channel_;
  HostMessenger* host_ = nullptr;
  std::function<SharedBytes()> make_ring_;
  std::vector<Open> open_;  // by id
  size_t open_count_ = 0;
  size_t watches_ = 0;
  std::vector<TransferId> free_ids_;
  std::vector<TransferId> streaming_;
  std::vector<SharedBytes> spare_rings_;
  bool has_lost_buffer_ = false;
};

}  // namespace weir
