// Forgives a lane's lost contributions, and keeps each child within its tolerance. The lane's core
// owns it.
#pragma once

#include <vector>

#include "common/aggregator/loss_account.h"
#include "common/aggregator/window.h"
#include "common/transport/send_window.h"

namespace weir {

class LossBound {
 public:
  LossBound(const Plan& plan, uint16_t lane, const Vertex& vertex, Window& window, Buffers& buffers)
      : plan_(plan), lane_(lane), window_(window), buffers_(buffers) {
    children_.reserve(vertex.children.size());
    for (const Branch& branch : vertex.children) {
      const bool is_consecutive = branch.is_rank() || plan.has_consecutive_subtrees;
      children_.push_back({.is_leaf = branch.kind != Branch::kAggregator,
                           .omission = is_consecutive ? Omission{branch.rank} : Omission{}});
    }
  }

  // For a chunk of which nothing has come from the child. False if its budget is spent, or the slot
  // cannot do without it.
  bool forgive(Rank child, ChunkNumber chunk, bool declines_result) {
    Slot& slot = window_.slot(chunk);
    LossAccount& losses = children_[child].losses;
    if (losses.spent_in(slot.collective()) >=
            plan_.budget_of_hop(slot.signature(), lane_, children_[child].is_leaf) ||
        !slot.forgive(child, declines_result, buffers_, window_.account())) {
      return false;
    }
    losses.spend(slot.collective());
    return true;
  }

  // A child sends a collective's chunks in order, so one that is well behind `latest` is lost.
  // Forgiving it now saves the round trip in which the child would find that out.
  void forgive_gaps(Rank child, ChunkNumber latest, uint32_t collective, const auto& on_filled) {
    ChunkNumber& chunk = children_[child].gaps_checked;
    for (chunk = std::max(chunk, window_.stable_watermark()); latest - chunk >= kReorderPackets;
         ++chunk) {
      const Slot& slot = window_.slot(chunk);
      const bool is_lost =
          !slot.is_free() && slot.collective() == collective && slot.has_no_word_from(child);
      if (is_lost && forgive(child, chunk, false) && slot.is_filled()) on_filled(chunk);
    }
  }

  // For a slot that has just been filled.
  void name_omission(Slot& slot) const {
    if (!plan_.features.has(Features::kOmissions)) return;
    for (Rank child = 0; child < static_cast<Rank>(children_.size()); ++child) {
      if (slot.has_forgiven(child)) slot.add_omission(children_[child].omission);
    }
  }

  // For a forgiven chunk that arrived after all.
  void refund(Rank child, uint32_t collective) { children_[child].losses.refund(collective); }

  // For a slot that is about to be emptied. It makes no result, so no result lacks what it forgave.
  void refund_all(const Slot& slot) {
    if (slot.is_free() || slot.forgiven() == 0) return;
    for (Rank child = 0; child < static_cast<Rank>(children_.size()); ++child) {
      if (slot.has_forgiven(child)) refund(child, slot.collective());
    }
  }

 private:
  struct Child {
    bool is_leaf = true;
    Omission omission;  // names its ranks, if anything can
    LossAccount losses;
    ChunkNumber gaps_checked;  // below this
  };

  const Plan& plan_;
  uint16_t lane_;
  Window& window_;
  Buffers& buffers_;
  std::vector<Child> children_;
};

}  // namespace weir
