// All messages between one rank and one peer, on one connection.
#pragma once

#include "host/datapath/inbox.h"
#include "host/datapath/outbox.h"

namespace weir {

class PeerLink {
 public:
  PeerLink(const Plan& plan, uint16_t lane, Rank rank, const Route& route, TransferNews& news,
           Streams& streams, Ports& ports)
      : counters_(ports.counters()),
        connection_(ports, route, plan, lane, rank),
        inbox_(connection_, news, streams),
        outbox_(connection_, news) {}
  PeerLink(const PeerLink&) = delete;
  PeerLink& operator=(const PeerLink&) = delete;

  // False if the frame failed authentication.
  bool receive(RxPacket& packet, Time now);
  Time transmit(Time now);

  // Whether no frame of the inbox is queued, and all that was sent has been acknowledged.
  bool is_settled() const { return inbox_.is_idle() && connection_.is_all_acknowledged(); }
  bool is_blocked() const { return outbox_.is_blocked() || connection_.has_lost(); }
  bool is_silent_for(Duration limit) const { return connection_.is_silent_for(limit); }

  Inbox& inbox() { return inbox_; }
  Outbox& outbox() { return outbox_; }

 private:
  std::optional<Drop> take(const RxPacket& packet);

  Counters& counters_;
  Connection connection_;
  Inbox inbox_;
  Outbox outbox_;
};

}  // namespace weir
