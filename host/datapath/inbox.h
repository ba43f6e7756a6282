// A rank's receives from one peer. The receiver drives: it numbers each message, says that it is
// ready for it, and gives credit. So no piece ever comes without a place to go.
#pragma once

#include <bitset>
#include <deque>
#include <map>

#include "common/transport/connection.h"
#include "common/wire/endpoint.h"
#include "host/datapath/transfer_table.h"

namespace weir {

class Inbox {
 public:
  // `streams` counts the rank's receives whose pieces are coming, from all peers.
  Inbox(Connection& connection, TransferTable& table, unsigned& streams)
      : connection_(connection), table_(table), streams_(streams) {}

  void begin(OpenTransfer& transfer);
  // After the client has made room.
  void review(const OpenTransfer& transfer);
  // Gives up all receives. It still tells the peer of those that were done.
  void stop() { receives_.clear(); }

  std::optional<Drop> take_piece(const RxPacket& packet);
  void resend(Item item) { owed_.push_back(item); }
  void transmit(Time now);
  bool is_idle() const { return owed_.empty(); }

 private:
  struct Receive {
    OpenTransfer* transfer = nullptr;
    std::bitset<kMostPiecesInFlight> arrived;
    ChunkNumber watermark_told;
    bool is_streaming = false;
    bool is_owed_progress = false;
  };

  int64_t window_of(const Receive& receive) const;
  ChunkNumber credit_for(const Receive& receive) const;
  void review(uint32_t message, Receive& receive);
  void send(Item item, Time now);

  Connection& connection_;
  TransferTable& table_;
  unsigned& streams_;
  std::map<uint32_t, Receive> receives_;  // by message number, in its wire form
  std::deque<Item> owed_;
  CollectiveNumber next_message_;
};

}  // namespace weir
