#include "common/aggregator/window.h"

#include <bit>

namespace weir {
namespace {

// More would starve the window; refusal and request cover the rest.
constexpr uint32_t kMaxSparesPerChunk = 7;

}  // namespace

Window::Window(const Plan& plan, const Vertex& vertex, std::unique_ptr<SlotAccount> account,
               Ports& ports)
    : plan_(plan),
      account_(std::move(account)),
      ports_(ports),
      mask_(std::bit_ceil(plan.span_chunks()) - 1) {
  entries_.reserve(mask_ + 1);
  while (entries_.size() <= mask_)
    entries_.push_back({.slot = Slot(vertex.children.size(), plan.ranks, !vertex.parent)});
}

Window::~Window() {
  for (const Entry& held : entries_) {
    if (!held.slot.is_free()) --ports_.counters().slots_in_use;
  }
}

void Window::add_demand(const Signature& signature, int64_t chunks) {
  demand_ = demand_ + chunks;
  if (signature.has_halves()) two_slots_until_ = demand_;
  if (signature.reproducible) ordered_until_ = demand_;
}

void Window::look_ahead_from(ChunkNumber reach) {
  reach_ = std::max(reach_, std::min(reach, credit_));
  looks_ahead_until_ = demand_;
}

uint32_t Window::spares_per_chunk() const {
  return stable_watermark_ < ordered_until_ ? std::min(plan_.ranks - 1U, kMaxSparesPerChunk) : 0;
}

bool Window::grant(ChunkNumber limit) {
  const uint32_t reserve = account_->reserved_chunks();
  if (reserve == 0) return true;

  // Below the root, the parent's credit shows whether the rest of the job has called too. If
  // that may be only its reserve, the lane borrows no more than matches it.
  const bool is_held_back = limit < demand_ && limit - stable_watermark_ <= kMaxReservedChunks;
  const bool is_ordered = stable_watermark_ < ordered_until_;
  const bool needs_pool = (demand_ - stable_watermark_ > reserve || is_ordered) && !is_stalled_;
  const uint32_t most =
      stable_watermark_ < looks_ahead_until_ ? plan_.span_chunks() : plan_.window_chunks;
  const uint32_t chunks = is_held_back && !is_ordered ? kMaxReservedChunks - reserve : most;
  account_->set_demand(needs_pool ? chunks * (slots_per_chunk() + spares_per_chunk()) : 0);
  limit = std::min({limit, reach() + plan_.window_chunks, stable_watermark_ + most});
  if (reserve_in_use_ == reserve && !is_stalled_) borrow_at_once(std::min(limit, demand_));
  while (credit_ < limit) {
    // Past what all have announced a lane gets only its reserve, so an idle job holds no more.
    if ((credit_ >= demand_ || is_stalled_) && credit_ - stable_watermark_ >= reserve) return false;
    if (reserve_in_use_ < reserve) {
      ++reserve_in_use_;
    } else if (!borrow_next()) {
      // A lane that has its share tries again with its next frame, and costs nothing until then.
      return slots_wanted() <= account_->share();
    }
    ++credit_;
  }
  return false;
}

// The common case of `grant`: one slot for each chunk, and the pool has them all.
void Window::borrow_at_once(ChunkNumber limit) {
  if (limit <= credit_ || slots_per_chunk() > 1 || spares_per_chunk() > 0 ||
      !account_->borrow(static_cast<uint32_t>(limit - credit_)))
    return;
  for (; credit_ < limit; ++credit_) entry(credit_).borrowed = 1;
}

// With one more chunk.
int64_t Window::slots_wanted() const {
  return (credit_ - stable_watermark_ - reserve_in_use_ + 1) *
         (slots_per_chunk() + spares_per_chunk());
}

bool Window::borrow_next() {
  const uint32_t slots = slots_per_chunk();
  if ((spares_per_chunk() > 0 && slots_wanted() > account_->share()) || !account_->borrow(slots))
    return false;
  entry(credit_).borrowed = slots;
  return true;
}

std::optional<Drop> Window::claim(ChunkNumber chunk, const Header& header) {
  if (chunk < stable_watermark_) return Drop::kDuplicate;
  if (chunk >= credit_) return Drop::kBeyondCredit;
  Entry& target = entry(chunk);
  // Only a child that contradicts its own announcement could need more than was paid for.
  if (target.borrowed == 1 && header.signature.has_halves()) return Drop::kMismatch;

  const bool was_free = target.slot.is_free();
  const auto refusal = target.slot.claim(header, ports_.buffers());
  if (was_free && !target.slot.is_free()) ++ports_.counters().slots_in_use;
  return refusal;
}

[[gnu::flatten]] void Window::release_below(ChunkNumber watermark) {
  uint32_t returned = 0;
  for (; stable_watermark_ < watermark; ++stable_watermark_) {
    returned += vacate(entry(stable_watermark_));
    is_stalled_ = false;
  }
  if (returned > 0) account_->give_back(returned);
}

ChunkNumber Window::least_credit(ChunkNumber parents_credit) {
  const ChunkNumber least =
      std::min(stable_watermark_ + account_->reserved_chunks(), parents_credit);
  ChunkNumber credit = credit_;
  for (; credit > std::max(least, stable_watermark_); credit = credit + -1) {
    const Slot& last = slot(credit + -1);
    if (last.has_result() || (last.is_filled() && credit <= parents_credit)) break;
  }
  return credit;
}

void Window::take_back_to(ChunkNumber credit) {
  if (credit < credit_) ++generation_;
  for (; credit_ > credit; credit_ = credit_ + -1) account_->give_back(vacate(entry(credit_ + -1)));
  is_stalled_ = true;
}

// Returns the slots that were borrowed for it.
uint32_t Window::vacate(Entry& entry) {
  if (!entry.slot.is_free()) --ports_.counters().slots_in_use;
  entry.slot.clear(*account_);
  if (entry.borrowed == 0) --reserve_in_use_;
  return std::exchange(entry.borrowed, 0);
}

}  // namespace weir
