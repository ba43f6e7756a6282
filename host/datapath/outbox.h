// A rank's sends to one peer. Each send is matched with the oldest of the peer's posted receives
// that has its tag, and then sends its pieces within that receive's credit.
#pragma once

#include <map>
#include <string>

#include "common/transport/connection.h"
#include "common/wire/endpoint.h"
#include "host/call/matcher.h"
#include "host/datapath/transfer_table.h"

namespace weir {

class Outbox {
 public:
  // A send, and the different signature of the receive that it was matched with.
  struct Mismatch {
    Transfer send;
    Signature receive;
  };

  Outbox(Connection& connection, TransferNews& news) : connection_(connection), news_(news) {}

  void begin(OpenTransfer& transfer);
  void stop();

  std::optional<Drop> take_ready(const Header& header);
  // Takes a Progress or a Done frame.
  std::optional<Drop> take_progress(const Header& header);
  void resend(Item item, Time now);

  // True if it stopped at the burst limit, with more pieces ready to send.
  bool transmit(Time now);
  // After `transmit`: whether a piece with credit had to wait.
  bool is_blocked() const { return is_blocked_; }

  const std::optional<Mismatch>& mismatch() const { return mismatch_; }

 private:
  struct PostedReceive {
    uint32_t message = 0;
    uint32_t tag = 0;
    uint32_t credit = 0;
    Signature signature;
  };
  struct Send {
    OpenTransfer* transfer = nullptr;
    ChunkNumber next;
  };

  using Matches = Matcher<OpenTransfer, PostedReceive>;

  void start(const std::optional<Matches::Match>& match);
  void answer_watch();
  Envelope send_piece(uint32_t message, const OpenTransfer& transfer, ChunkNumber number, Time now);

  Connection& connection_;
  TransferNews& news_;
  Matches matcher_;
  // The send that answers a watch. It is no transfer of the rank's.
  std::optional<OpenTransfer> answer_;
  uint64_t answered_tag_ = kNoTag;
  std::map<CollectiveNumber, PostedReceive> out_of_order_;  // waiting for an earlier Ready
  CollectiveNumber next_receive_;
  std::map<uint32_t, Send> sends_;  // by message number, in its wire form
  std::optional<Mismatch> mismatch_;
  bool is_blocked_ = false;
};

}  // namespace weir
