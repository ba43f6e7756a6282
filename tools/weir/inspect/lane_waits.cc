// What holds up the oldest chunk of one lane.
#include "tools/weir/inspect/waits.h"

namespace weir::inspect {
namespace {

struct Child {
  Party party;
  const Stream* stream = nullptr;
  int64_t watermark = 0;
};

class LaneView {
 public:
  LaneView(const EpochTrace& epoch, uint16_t number)
      : epoch_(epoch), number_(number), lane_(epoch.lanes.at(number)) {}

  std::optional<Wait> wait_at(Ipv4 address, const std::vector<Child>& children) const;

 private:
  using Spans = std::map<int64_t, LaneTrace::Span>;

  std::optional<int64_t> index_in(Spans::const_iterator span, int64_t chunk) const;
  std::optional<Wait> locate(int64_t chunk) const;

  const EpochTrace& epoch_;
  uint16_t number_;
  const LaneTrace& lane_;
};

// It takes the collective's first chunk on the lane, and the number of its lanes. Ranks that are
// seen on one lane alone have no other.
std::optional<int64_t> LaneView::index_in(Spans::const_iterator span, int64_t chunk) const {
  const auto& [collective, seen] = *span;
  const bool follows_another =
      span != lane_.spans().begin() && std::prev(span)->second.highest + 1 == seen.lowest;
  if ((seen.lowest != 0 && !follows_another) || chunk < seen.lowest) return {};
  Stripe stripe;
  if (epoch_.plan) {
    stripe = epoch_.plan->stripe_of(epoch_.plan->chunk_layout(seen.signature));
  } else if (number_ != 0 || epoch_.lanes.size() > 1 ||
             std::ranges::any_of(lane_.streams(), [&](const auto& entry) {
               return lane_.is_aggregator(entry.first.source);
             })) {
    return {};
  }
  const uint64_t skipped =
      collective == epoch_.start.collective.index() ? std::min(epoch_.start.chunk, kMaxCount) : 0;
  return static_cast<int64_t>(skipped) + (chunk - seen.lowest) * stripe.lanes + number_ -
         stripe.first_lane;
}

// Empty if no collective is known to have that chunk.
std::optional<Wait> LaneView::locate(int64_t chunk) const {
  const Spans& spans = lane_.spans();
  if (spans.empty()) return {};
  auto span =
      std::ranges::find_if(spans, [&](const auto& entry) { return entry.second.highest >= chunk; });
  const bool was_seen = span != spans.end();
  if (!was_seen) --span;
  const auto index = index_in(span, chunk);
  if (!was_seen &&
      (!index || !epoch_.plan ||
       static_cast<uint64_t>(*index) >= epoch_.plan->chunk_layout(span->second.signature).chunks()))
    return {};
  return Wait{.collective = span->first, .chunk = index, .lane = number_, .lane_chunk = chunk};
}

std::optional<Wait> LaneView::wait_at(Ipv4 address, const std::vector<Child>& children) const {
  const LaneTrace::Parent& parent = lane_.parents().at(address);
  if (!parent.credit) return {};
  const int64_t highest_watermark = std::ranges::max(children, {}, &Child::watermark).watermark;
  int64_t oldest = highest_watermark;
  while (parent.results.contains(oldest)) ++oldest;
  auto wait = locate(oldest);
  if (!wait) return {};

  const auto has_sent = [&](const Child& child) { return child.stream->has_sent(oldest); };
  const bool lacks_credit = oldest >= *parent.credit && std::ranges::none_of(children, has_sent);
  for (const Child& child : children) {
    const bool is_behind = lacks_credit ? child.watermark < highest_watermark : !has_sent(child);
    (is_behind ? wait->awaited : wait->waiting).insert(child.party);
  }
  wait->reason = lacks_credit            ? Wait::Reason::kCredit
                 : wait->awaited.empty() ? Wait::Reason::kResult
                                         : Wait::Reason::kChunk;
  if (wait->awaited.empty()) wait->awaited.insert({{}, address});
  if (wait->waiting.empty()) wait->waiting.insert({{}, address});
  return wait;
}

}  // namespace

std::vector<Wait> waits_on_lane(const EpochTrace& epoch, uint16_t number) {
  const LaneTrace& lane = epoch.lanes.at(number);
  std::map<Ipv4, std::vector<Child>> families;
  for (const auto& [key, stream] : lane.streams()) {
    if (lane.goes_up(key, stream) && lane.parents().contains(key.destination)) {
      families[key.destination].push_back({sender_of(lane, key), &stream, lane.mark_of(stream)});
    }
  }
  std::vector<Wait> waits;
  for (const auto& [parent, children] : families) {
    if (auto wait = LaneView(epoch, number).wait_at(parent, children))
      waits.push_back(std::move(*wait));
  }
  return waits;
}

}  // namespace weir::inspect
