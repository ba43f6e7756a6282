// The links to a rank's peers that one packet core runs. That core owns it, and makes a link when
// it is first needed.
#pragma once

#include <memory>
#include <span>

#include "host/datapath/peer_link.h"
#include "host/datapath/worker_tasks.h"

namespace weir {

// The lane of two ranks' messages, which picks the core at both ends.
inline uint16_t lane_between(const Plan& plan, Rank one, Rank other) {
  constexpr unsigned kLanes = 16;
  return plan.features.has(Features::kMessageLanes) ? (unsigned{one} + other) % kLanes : 0;
}

class alignas(kCacheLineBytes) LinkGroup final : public WorkerTask {
 public:
  // `peers` has the main core's route to each rank, and must outlive the group.
  LinkGroup(const Plan& plan, Rank rank, std::span<const Route> peers, Cores& cores, CoreId core);

  void begin(OpenTransfer& transfer);
  void allow(OpenTransfer& transfer, uint64_t bytes);
  void retire(Rank peer);
  void stop();

  void receive(RxPacket& packet, Time now) override;
  Time transmit(Time now) override;

  // The main core may ask at any time whether there is anything to take.
  bool has_news() const { return has_news_.get(); }
  // Finishes the transfers that are done. Returns the first mismatch, if there has been one.
  std::optional<Outbox::Mismatch> take_news(TransferTable& table);

  std::optional<Rank> peer_cut_off(Duration limit) const;
  bool is_settled() const;

 private:
  bool is_from_peer(const RxPacket& packet) const;
  PeerLink& link_to(Rank peer);
  void unlink(Rank peer);
  void publish_news(PeerLink& link);

  Plan plan_;
  Rank rank_;
  std::span<const Route> peers_;
  Cores& cores_;
  CoreId core_;
  Ports& ports_;
  std::vector<std::unique_ptr<PeerLink>> links_;  // by rank
  std::vector<bool> has_left_;
  Ranks linked_;  // the peers that have a link, in round-robin order
  Streams streams_;
  TransferNews news_;
  std::optional<Outbox::Mismatch> mismatch_;
  bool has_stopped_ = false;
  Published<bool> has_news_;
};

}  // namespace weir
