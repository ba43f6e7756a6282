// One lane's way from an aggregator to its parent: partial sums, announcements and the watermark go
// up, and results, credit and the stable watermark come down.
#pragma once

#include <functional>

#include "common/aggregator/agreement.h"
#include "common/aggregator/window.h"
#include "common/transport/connection.h"
#include "common/wire/endpoint.h"

namespace weir {

class ParentEdge {
 public:
  ParentEdge(const Plan& plan, uint16_t lane, const Route& parent, Window& window, Ports& ports);

  // False while the parent may lack the oldest announcement that is remembered.
  bool can_announce() const;

  void announce(const Agreed& call);
  void note_filled(ChunkNumber chunk);
  // A child waits to hear that the stable watermark has come this far.
  void await(ChunkNumber watermark) { awaited_ = std::max(awaited_, watermark); }

  // Calls `publish` with each chunk whose result the frame brings.
  using Publish = std::function<void(ChunkNumber)>;
  void receive(RxPacket& packet, Time now, const Publish& publish);
  Time transmit(Time now);

  ChunkNumber credit() const { return credit_; }
  ChunkNumber stable_watermark() const { return stable_watermark_; }
  bool is_blocked() const { return !unsent_.empty() || connection_.has_lost(); }
  bool is_silent_for(Duration limit) const { return connection_.is_silent_for(limit); }

 private:
  struct Unsent {
    ChunkNumber chunk;
    bool is_forgivable = false;
  };

  bool is_waiting(ChunkNumber chunk) const;
  void take_credit(const Header& header);
  void resend(Item item, Time now);
  std::optional<Drop> take_result(RxPacket& packet, const Publish& publish);
  uint8_t take_empty_chunks_after(ChunkNumber chunk);
  size_t send_partial(Unsent sum, size_t half, Time now, uint8_t empty_chunks = 0);
  void send_mark_if_due(Time now);
  void send_announcement(int64_t number, Time now);
  Header header_for(Kind kind) const;

  uint32_t span_chunks_;
  bool may_be_forgiven_;
  uint8_t most_empty_chunks_;
  Window& window_;
  Counters& counters_;
  Connection connection_;
  FixedQueue<Unsent> unsent_{1};
  ChunkNumber filled_end_;     // every chunk below it has its sum
  std::vector<Agreed> calls_;  // the latest; empty but on a tree's first lane
  int64_t calls_made_ = 0;
  int64_t calls_told_ = 0;
  uint8_t generation_ = 0;
  ChunkNumber credit_;
  ChunkNumber stable_watermark_;
  ChunkNumber awaited_;
  // In items that must arrive.
  ChunkNumber watermark_told_;
  ChunkNumber awaited_told_;
  ChunkNumber reach_told_;
};

}  // namespace weir
