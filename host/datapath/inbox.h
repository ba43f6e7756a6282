// A rank's receives from one peer. The receiver drives: it numbers each message, sends a Ready for
// it, and grants credit in Progress frames. So no piece arrives without a buffer to go to.
#pragma once

#include <bitset>
#include <deque>
#include <map>

#include "common/transport/connection.h"
#include "common/wire/endpoint.h"
#include "host/datapath/transfer_table.h"

namespace weir {

// A rank's receives on one core, from all peers, whose pieces have begun to arrive.
struct Streams {
  int64_t window = kMaxPiecesInFlight;  // which they share
  unsigned count = 0;
};

class Inbox {
 public:
  Inbox(Connection& connection, TransferNews& news, Streams& streams)
      : connection_(connection), news_(news), streams_(streams) {}

  void begin(OpenTransfer& transfer);
  // Call it after the client has made room in a streamed receive's ring.
  void update_credit(const OpenTransfer& transfer);
  // Gives up all receives. The Done frames of those that had finished are still sent.
  void stop() { receives_.clear(); }

  std::optional<Drop> take_piece(const RxPacket& packet);
  void resend(Item item) { tx_queue_.push_back(item); }
  void transmit(Time now);
  bool is_idle() const { return tx_queue_.empty(); }

 private:
  struct Receive {
    OpenTransfer* transfer = nullptr;
    std::bitset<kMaxPiecesInFlight> arrived;
    ChunkNumber watermark_sent;
    bool is_streaming = false;
    bool is_progress_queued = false;
  };

  int64_t window_of(const Receive& receive) const;
  ChunkNumber credit_for(const Receive& receive) const;
  void update_credit(uint32_t message, Receive& receive);
  void send(Item item, Time now);

  Connection& connection_;
  TransferNews& news_;
  Streams& streams_;
  std::map<uint32_t, Receive> receives_;  // by message number, in its wire form
  std::deque<Item> tx_queue_;
  CollectiveNumber next_message_;
};

}  // namespace weir
