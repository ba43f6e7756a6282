// A rank's sends to one peer. Each waits for the oldest of the peer's receives that has its tag,
// and then sends its pieces within that one's credit.
#pragma once

#include <map>
#include <string>

#include "common/transport/connection.h"
#include "common/wire/endpoint.h"
#include "host/datapath/transfer_table.h"

namespace weir {

class Outbox {
 public:
  // A send, and the receive that it met, which differs.
  struct Mismatch {
    Transfer send;
    Signature receive;
  };

  Outbox(Connection& connection, TransferTable& table, Counters& counters)
      : connection_(connection), table_(table), counters_(counters) {}

  void begin(OpenTransfer& transfer);
  void stop();

  std::optional<Drop> take_ready(const Header& header);
  // Progress or Done.
  std::optional<Drop> take_progress(const Header& header);
  void resend(Item item, Time now);

  // True if it stopped at its burst's end, with more that it could send now.
  bool transmit(Time now);

  const std::optional<Mismatch>& mismatch() const { return mismatch_; }

 private:
  // Parts of collectives never meet the user's own messages.
  using Key = std::pair<bool, uint32_t>;

  struct Wish {
    uint32_t message = 0;
    uint32_t tag = 0;
    uint32_t credit = 0;
    Signature signature;
  };
  struct Send {
    OpenTransfer* transfer = nullptr;
    ChunkNumber next;
  };

  static Key key_of(const Signature& signature, uint32_t tag) {
    return {signature.is_exchange(), tag};
  }
  void match(Key key);
  void send_piece(uint32_t message, const OpenTransfer& transfer, ChunkNumber number, Time now);

  Connection& connection_;
  TransferTable& table_;
  Counters& counters_;
  // Entries with one key keep their order.
  std::multimap<Key, OpenTransfer*> unmatched_;
  std::multimap<Key, Wish> wishes_;
  std::map<CollectiveNumber, Wish> early_wishes_;  // they overtook one that was lost
  CollectiveNumber next_wish_;
  std::map<uint32_t, Send> sends_;  // by message number, in its wire form
  std::optional<Mismatch> mismatch_;
};

}  // namespace weir
