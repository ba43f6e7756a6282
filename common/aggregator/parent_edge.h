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
  ParentEdge(const Plan& plan, uint16_t lane, const Route& parent, bool may_be_forgiven,
             Window& window, Ports& ports);

  // Only a host's sum may. Its ranks keep count of the budget, and flag their contributions.
  bool may_be_forgiven() const { return !on_loss_.empty(); }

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
  bool is_cut_off() const { return connection_.is_cut_off(); }

 private:
  // What a loss of the chunk leads to.
  enum class OnLoss : uint8_t { kResent, kForgivable, kReported };

  OnLoss on_loss_of(ChunkNumber chunk) const {
    return on_loss_.empty() ? OnLoss::kResent : on_loss_[place_of(chunk)];
  }
  size_t place_of(ChunkNumber chunk) const {
    return static_cast<size_t>(chunk.index()) % on_loss_.size();
  }
  void queue(ChunkNumber chunk, OnLoss on_loss);
  void report_loss(ChunkNumber chunk, Time now);
  Header header_for(Kind kind, ChunkNumber chunk) const;

  bool is_waiting(ChunkNumber chunk) const;
  void take_credit(const Header& header);
  void resend(Item item, Time now);
  std::optional<Drop> take_result(RxPacket& packet, const Publish& publish);
  uint8_t take_empty_chunks_after(ChunkNumber chunk);
  size_t send_partial(ChunkNumber chunk, size_t half, Time now, uint8_t empty_chunks = 0);
  void send_announcement(int64_t number, Time now);
  Header header_for(Kind kind) const;

  uint16_t window_chunks_;
  uint8_t most_empty_chunks_;
  Window& window_;
  Counters& counters_;
  Connection connection_;
  FixedQueue<ChunkNumber> unsent_{1};
  std::vector<OnLoss> on_loss_;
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
};

}  // namespace weir
