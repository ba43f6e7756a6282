#include "common/aggregator/lane_report.h"

namespace weir {
namespace {

// The children whose contribution, or whose confirmation of the result, the slot waits for.
std::vector<Rank> children_awaited(const Lane& lane, ChunkNumber chunk) {
  const Slot& slot = lane.window().slot(chunk);
  std::vector<Rank> children;
  for (Rank child = 0; child < static_cast<Rank>(lane.children().size()); ++child) {
    if (slot.has_result() ? lane.children()[child].watermark() <= chunk : slot.awaits(child))
      children.push_back(child);
  }
  return children;
}

std::string_view phase_of(const Slot& slot) {
  if (slot.has_result()) return "holding";
  return slot.is_filled() ? "waiting" : "filling";
}

}  // namespace

LaneView view_of(const Lane& lane) {
  const Window& window = lane.window();
  LaneView view{lane.children().front().connection().route().tenant, lane.plan().epoch,
                lane.number(), window.stable_watermark().index(), window.credit().index()};
  for (const ChildEdge& child : lane.children())
    view.children.push_back(child.connection().route().remote.ip);
  for (ChunkNumber chunk = window.stable_watermark(); chunk < window.credit(); ++chunk) {
    const Slot& slot = window.slot(chunk);
    if (slot.is_free()) continue;
    const std::vector<Rank> awaited = children_awaited(lane, chunk);
    view.slots.push_back({chunk.index(),
                          CollectiveNumber().nearest(slot.collective()).index(),
                          phase_of(slot),
                          {awaited.begin(), awaited.end()}});
  }
  return view;
}

std::vector<Rank> laggards_of(const Lane& lane) {
  const Window& window = lane.window();
  const ChunkNumber oldest = window.stable_watermark();
  if (oldest >= window.demand() || !window.contains(oldest)) return {};
  const Slot& slot = window.slot(oldest);
  // The others wait for their turn behind this one.
  if (!slot.is_free() && !slot.is_filled() && slot.signature().reproducible &&
      slot.replay_state() == ReplayState::kFresh)
    return {slot.turn()};
  std::vector<Rank> children = children_awaited(lane, oldest);
  // A child that has left stays behind for good, but holds nothing up.
  std::erase_if(children, [&](Rank child) {
    return slot.has_result() && lane.children()[child].watermark() < oldest;
  });
  return children;
}

std::optional<Rank> child_cut_off(const Lane& lane, Duration limit) {
  const std::span children = lane.children();
  const auto child = std::ranges::find_if(children, [&](const ChildEdge& candidate) {
    return !candidate.is_retired() && candidate.connection().is_silent_for(limit);
  });
  if (child == children.end()) return {};
  return static_cast<Rank>(child - children.begin());
}

bool owes_results_before(const Lane& lane, CollectiveNumber collective) {
  const Window& window = lane.window();
  const ChunkNumber oldest = window.stable_watermark();
  return window.contains(oldest) && window.slot(oldest).has_result() &&
         collective.nearest(window.slot(oldest).collective()) < collective;
}

}  // namespace weir
