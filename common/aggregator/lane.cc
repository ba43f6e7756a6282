#include "common/aggregator/lane.h"

#include <bit>

#include "common/base/turns.h"

namespace weir {
namespace {

// A lane is stalled if its mark stays put for this long, and for several round trips.
constexpr Duration kMinStall = std::chrono::milliseconds(250);
constexpr int kRoundTripsInStall = 8;

std::unique_ptr<GroupKey> group_key_for(const Vertex& vertex, Epoch epoch, uint16_t lane) {
  const auto sealed = static_cast<size_t>(std::ranges::count_if(
      vertex.children, [](const Branch& child) { return child.route.is_sealed(); }));
  if (sealed < 2) return nullptr;
  const Route& route = vertex.children.front().route;
  return std::make_unique<GroupKey>(route.key_provider->key_of(route.tenant), epoch, lane,
                                    sealed < vertex.children.size());
}

}  // namespace

Lane::Lane(const Plan& plan, uint16_t lane, const Vertex& vertex,
           std::unique_ptr<SlotAccount> account, Ports& ports)
    : plan_(plan),
      lane_(lane),
      ports_(ports),
      window_(plan, vertex, std::move(account), ports),
      group_key_(group_key_for(vertex, plan.epoch, lane)),
      live_children_(vertex.children.size()),
      finished_(std::bit_ceil(size_t{plan.window_chunks})) {
  if (vertex.parent)
    parent_.emplace(plan, lane, *vertex.parent, vertex.is_host_stage(), window_, ports);
  children_.reserve(live_children_);
  ready_.reserve(live_children_);
  deadlines_.resize(live_children_, kNever);
  for (const Branch& child : vertex.children) {
    children_.push_back({Connection(ports, child.route, plan, lane)});
  }
  starved_ = window_.grant(parents_credit());
  wake_all();
}

Time Lane::watch_for_stall(Time now) {
  if (!window_.is_past_reserve()) return next_watch_ = kNever;
  if (now < next_watch_ && next_watch_ != kNever) return next_watch_;
  const bool has_moved =
      std::exchange(watched_watermark_, window_.stable_watermark()) != window_.stable_watermark();
  const bool is_in_the_way = next_watch_ != kNever && !has_moved && window_.account().has_waiters();
  if (is_in_the_way) take_back();
  const bool keeps_results = is_in_the_way && window_.is_past_reserve() &&
                             window_.slot(window_.credit() + -1).has_result();
  stalls_with_results_ = keeps_results ? stalls_with_results_ + 1 : 0;
  Duration stall = kMinStall;
  for (const Child& child : children_)
    stall = std::max(stall, kRoundTripsInStall * child.connection.round_trip());
  return next_watch_ = now + stall;
}

// Frames that are on their way may be for the emptied slots, so all of the old generation are
// ignored.
void Lane::take_back() {
  const ChunkNumber before = window_.credit();
  const ChunkNumber kept = window_.least_credit(parents_credit());
  for (ChunkNumber chunk = kept; chunk < before; ++chunk) refund_losses(window_.slot(chunk));
  window_.take_back_to(kept);
  if (kept == before) return;
  ++generation_;
  ++ports_.counters().takebacks;
  for (Child& child : children_) child.knows_generation = false;
  wake_all();
}

// An emptied slot makes no result, so what it had forgiven is missing from none.
void Lane::refund_losses(const Slot& emptied) {
  if (emptied.is_free() || emptied.forgiven() == 0) return;
  for (size_t child = 0; child < children_.size(); ++child) {
    if (emptied.has_forgiven(static_cast<Rank>(child)))
      children_[child].losses.refund(emptied.collective());
  }
}

void Lane::receive_from_parent(RxPacket& packet, Time now) {
  if (const auto chunk = parent_->receive(packet, now)) publish(*chunk);
  if (window_.credit() > parent_->credit()) take_back();
}

void Lane::announce(const Agreed& call) {
  if (parent_) parent_->announce(call);
}

void Lane::await(Child& child, uint32_t wire_watermark) {
  child.awaited =
      std::clamp(child.watermark.nearest(wire_watermark), child.awaited, child.watermark);
  awaited_ = std::max(awaited_, child.awaited);
  if (parent_) parent_->await(awaited_);
}

bool Lane::open(Rank child, RxPacket& packet) {
  const Connection::Arrival arrival = children_[child].connection.open(packet);
  if (arrival != Connection::Arrival::kDropped) wake(child);
  return arrival == Connection::Arrival::kOpen;
}

void Lane::receive(Rank child, RxPacket& packet, Time now) {
  Child& sender = children_[child];
  const Header& header = packet.envelope.header;
  if (sender.is_retired) return ports_.counters().drop(Drop::kStale);
  if (!advance_watermark(sender, header.watermark)) return ports_.counters().drop(Drop::kMalformed);
  sender.connection.take_acknowledgements(header, now);
  if (header.kind == Kind::kMark) await(sender, header.chunk);

  const auto refusal = header.kind == Kind::kContribution || header.kind == Kind::kLost
                           ? take(child, packet)
                           : std::nullopt;
  if (refusal) ports_.counters().drop(*refusal);
  const bool must_come_again = refusal == Drop::kNoBuffer || refusal == Drop::kBeyondCredit;
  if (!must_come_again) sender.connection.acknowledge(packet.envelope, now);
}

// False if the child claims a result that does not exist.
bool Lane::advance_watermark(Child& child, uint32_t wire_watermark) {
  const ChunkNumber watermark = child.watermark.nearest(wire_watermark);
  for (ChunkNumber chunk = child.watermark; chunk < watermark; ++chunk) {
    if (!window_.contains(chunk) || !window_.slot(chunk).has_result()) return false;
  }
  for (; child.watermark < watermark; ++child.watermark) window_.confirm(child.watermark);
  return true;
}

std::optional<Drop> Lane::take(Rank child, RxPacket& packet) {
  const Header& header = packet.envelope.header;
  if (header.generation != generation_) return Drop::kStale;
  const ChunkNumber chunk = window_.stable_watermark().nearest(header.chunk);
  if (const auto refusal = window_.claim(child, chunk, header)) return refusal;
  if (header.kind == Kind::kContribution) return contribute(child, chunk, packet);
  take_loss(child, chunk, header);
  return {};
}

std::optional<Drop> Lane::contribute(Rank child, ChunkNumber chunk, RxPacket& packet) {
  const Header& header = packet.envelope.header;
  Slot& slot = window_.slot(chunk);
  const bool was_forgiven = slot.has_forgiven(child);
  if (const auto refusal =
          slot.contribute(child, header, std::move(packet.payload), window_.account())) {
    return refusal;
  }
  if (was_forgiven) children_[child].losses.refund(header.collective);
  if (slot.is_filled()) {
    note_filled(chunk);
  } else if (slot.must_ask(slot.turn())) {
    ask(slot.turn());
  }
  if (header.is_forgivable) forgive_gaps(child, chunk, header.collective);
  return {};
}

// The child knows that this chunk was lost, and would rather not send it again.
void Lane::take_loss(Rank child, ChunkNumber chunk, const Header& header) {
  Slot& slot = window_.slot(chunk);
  if (!slot.has_no_word_from(child) || forgive(child, chunk, header.declines_result)) return;
  slot.refuse(child);
  ask(child);
}

// A child's earlier chunks of one collective went before this one, and in its class. Forgiving one
// that is well behind saves the round trip in which the child would find out for itself.
void Lane::forgive_gaps(Rank child, ChunkNumber latest, uint32_t collective) {
  ChunkNumber& chunk = children_[child].gaps_checked;
  for (chunk = std::max(chunk, window_.stable_watermark()); latest - chunk >= kReorderPackets;
       ++chunk) {
    const Slot& slot = window_.slot(chunk);
    if (!slot.is_free() && slot.collective() == collective && slot.has_no_word_from(child)) {
      forgive(child, chunk, false);
    }
  }
}

// A host leaves that to its parent, so that no rank is charged twice.
bool Lane::forgive(Rank child, ChunkNumber chunk, bool declines_result) {
  if (parent_ && parent_->may_be_forgiven()) return false;
  Slot& slot = window_.slot(chunk);
  LossAccount& losses = children_[child].losses;
  if (losses.spent_in(slot.collective()) >= plan_.budget_on_lane(slot.signature(), lane_) ||
      !slot.forgive(child, declines_result, ports_.buffers(), window_.account())) {
    return false;
  }
  losses.spend(slot.collective());
  if (slot.is_filled()) note_filled(chunk);
  return true;
}

void Lane::note_filled(ChunkNumber chunk) {
  const Slot& slot = window_.slot(chunk);
  Counters& counters = ports_.counters();
  ++counters.chunks_aggregated;
  counters.bytes_aggregated += slot.chunk_bytes();
  counters.bytes_added += slot.chunk_bytes() * (children_.size() - 1);
  counters.forgiven += slot.forgiven();
  parent_ ? parent_->note_filled(chunk) : publish(chunk);
}

void Lane::publish(ChunkNumber chunk) {
  finished(finished_count_++) = chunk;
  wake_all();
}

void Lane::ask(Rank child) {
  children_[child].is_owed_requests = true;
  wake(child);
}

void Lane::add_demand(const Agreed& call) {
  const ChunkLayout chunk_layout = plan_.chunk_layout(call.signature);
  const uint64_t chunks = chunk_layout.chunks();
  // The number comes round again, but only the first collective starts in its middle.
  const uint64_t before =
      window_.demand() == ChunkNumber() ? plan_.first_chunk_of(call.collective) : 0;
  const uint64_t on_lane =
      plan_.stripe_of(chunk_layout).share_of(chunks - std::min(chunks, before), lane_);
  if (on_lane == 0) return;
  window_.add_demand(call.signature, static_cast<int64_t>(on_lane));
  // Credit that was not worth a packet of its own may be now.
  wake_all();
}

void Lane::retire(Rank child) {
  Child& leaver = children_[child];
  if (std::exchange(leaver.is_retired, true)) return;
  for (ChunkNumber chunk = window_.stable_watermark(); chunk < leaver.watermark; ++chunk) {
    window_.unconfirm(chunk);
  }
  --live_children_;
}

void Lane::wake(Rank child) {
  children_[child].needs_only_room = false;
  if (!std::exchange(children_[child].is_ready, true)) ready_.push_back(child);
}

void Lane::wake_all() {
  if (std::exchange(all_ready_, true)) return;
  // Roots in different agents start at different children, so that no link has them all at once.
  for (size_t turn = 0; turn < children_.size(); ++turn) {
    wake(static_cast<Rank>((lane_ + turn) % children_.size()));
  }
}

void Lane::wake_those_due(Time now) {
  deadline_ = kNever;
  for (size_t turn = 0; turn < deadlines_.size(); ++turn) {
    const size_t child = (lane_ + turn) % deadlines_.size();
    if (now >= deadlines_[child]) {
      wake(static_cast<Rank>(child));
    } else {
      deadline_ = std::min(deadline_, deadlines_[child]);
    }
  }
}

Time Lane::transmit(Time now) {
  const ChunkNumber old_credit = window_.credit();
  window_.release(live_children_);
  const Time next_watch = watch_for_stall(now);
  starved_ = window_.grant(parents_credit());
  window_.account().rest();
  const bool has_awaited_news = stable_served_ < std::min(stable_watermark(), awaited_);
  stable_served_ = stable_watermark();
  if (window_.credit() != old_credit || has_awaited_news) wake_all();
  if (now >= deadline_) wake_those_due(now);
  take_turns(ready_, ports_.counters().chunks_sent, [&](Rank rank) {
    Child& child = children_[rank];
    // Hundreds of ranks may be waiting for one port.
    if (child.needs_only_room && !child.connection.has_room()) return true;
    return child.needs_only_room = child.is_ready = !serve(rank, now);
  });
  all_ready_ = false;
  return std::min({deadline_, next_watch, parent_ ? parent_->transmit(now) : kNever});
}

bool Lane::serve(Rank rank, Time now) {
  Child& child = children_[rank];
  deadlines_[rank] = kNever;
  if (child.is_retired) return true;
  Connection& connection = child.connection;

  connection.recover(now, [&](Item item) { resend(rank, item, now); });
  if (child.is_owed_requests) send_requests(rank, now);
  while (child.results_sent < finished_count_ && connection.can_send_chunk(now)) {
    send_result(rank, finished(child.results_sent++), now);
  }
  // Credit gets a packet of its own only when the child has none for what comes next.
  const bool needs_credit =
      child.credit_told < window_.credit() &&
      (child.credit_told < window_.demand() || child.credit_told == window_.stable_watermark());
  const bool needs_watermark = child.stable_told < std::min(stable_watermark(), child.awaited);
  if ((needs_credit || needs_watermark || !child.knows_generation) && connection.can_send_header())
    send_item(child, Kind::kCredit, {}, now);
  connection.send_ack_if_due(header_for(Kind::kAck, {}), false, now);

  deadlines_[rank] = connection.deadline();
  deadline_ = std::min(deadline_, deadlines_[rank]);
  return child.results_sent == finished_count_ && !connection.has_lost();
}

void Lane::resend(Rank rank, Item item, Time now) {
  Child& child = children_[rank];
  const ChunkNumber chunk(item.number);
  if (item.kind == Kind::kResult && send_result(rank, chunk, now)) {
    const Slot& slot = window_.slot(chunk);
    ports_.counters().resend(slot.is_declined_by(rank) ? 0 : slot.chunk_bytes());
  } else if (item.kind == Kind::kRequest && window_.contains(chunk) &&
             window_.slot(chunk).awaits(rank)) {
    send_item(child, Kind::kRequest, chunk, now);
  } else {
    // The lost packet may have been the only one with the latest credit.
    child.credit_told = window_.stable_watermark();
    child.stable_told = {};
    child.knows_generation = generation_ == 0;
  }
}

void Lane::send_requests(Rank rank, Time now) {
  Child& child = children_[rank];
  for (ChunkNumber chunk = window_.stable_watermark(); chunk < window_.credit(); ++chunk) {
    if (!window_.slot(chunk).must_ask(rank)) continue;
    if (!child.connection.can_send_header()) return;
    window_.slot(chunk).note_asked(rank);
    send_item(child, Kind::kRequest, chunk, now);
  }
  child.is_owed_requests = false;
}

// False if the child has the result already.
[[gnu::flatten]] bool Lane::send_result(Rank rank, ChunkNumber chunk, Time now) {
  Child& child = children_[rank];
  if (chunk < child.watermark) return false;
  Slot& slot = window_.slot(chunk);
  Envelope envelope{.header = header_for(Kind::kResult, chunk)};
  Header& header = envelope.header;
  header.collective = slot.collective();
  header.signature = slot.signature();
  header.contributors = slot.contributors();
  header.is_left_out = slot.has_forgiven(rank) || slot.is_left_out();
  header.replay_state = slot.replay_state();
  if (slot.is_declined_by(rank) || slot.payload() == nullptr) {
    child.connection.send(envelope, chunk.index(), now);
  } else {
    if (group_key_ && child.connection.route().is_sealed())
      group_key_->seal_once(slot.result(), ports_.buffers());
    child.connection.send(envelope, chunk.index(), now, slot.result());
  }
  note_told(child);
  return true;
}

void Lane::send_item(Child& child, Kind kind, ChunkNumber chunk, Time now) {
  child.connection.send(header_for(kind, chunk), chunk.index(), now);
  note_told(child);
}

void Lane::note_told(Child& child) const {
  child.credit_told = window_.credit();
  child.stable_told = stable_watermark();
  child.knows_generation = true;
}

Header Lane::header_for(Kind kind, ChunkNumber chunk) const {
  return {.kind = kind,
          .chunk = chunk.wire(),
          .credit = window_.credit().wire(),
          .watermark = stable_watermark().wire(),
          .generation = generation_};
}

bool Lane::owes_results_before(CollectiveNumber collective) const {
  const ChunkNumber oldest = window_.stable_watermark();
  return window_.contains(oldest) && window_.slot(oldest).has_result() &&
         collective.nearest(window_.slot(oldest).collective()) < collective;
}

std::optional<Rank> Lane::child_cut_off() const {
  const auto child = std::ranges::find_if(children_, [](const Child& candidate) {
    return !candidate.is_retired && candidate.connection.is_cut_off();
  });
  if (child == children_.end()) return {};
  return static_cast<Rank>(child - children_.begin());
}

LaneView Lane::view() const {
  LaneView view{children_.front().connection.route().tenant, plan_.epoch, lane_,
                window_.stable_watermark().index(), window_.credit().index()};
  for (const Child& child : children_) view.children.push_back(child.connection.route().remote.ip);
  for (ChunkNumber chunk = window_.stable_watermark(); chunk < window_.credit(); ++chunk) {
    const Slot& slot = window_.slot(chunk);
    if (slot.is_free()) continue;
    const std::string_view phase = slot.has_result()  ? "holding"
                                   : slot.is_filled() ? "waiting"
                                                      : "filling";
    SlotView& shown = view.slots.emplace_back(
        SlotView{chunk.index(), CollectiveNumber().nearest(slot.collective()).index(), phase});
    for (size_t child = 0; child < children_.size(); ++child) {
      if (slot.has_result() ? children_[child].watermark <= chunk
                            : slot.awaits(static_cast<Rank>(child)))
        shown.awaited.push_back(child);
    }
  }
  return view;
}

std::vector<Rank> Lane::laggards() const {
  std::vector<Rank> ranks;
  const ChunkNumber oldest = window_.stable_watermark();
  if (oldest >= window_.demand() || !window_.contains(oldest)) return ranks;
  const Slot& slot = window_.slot(oldest);
  // The others wait for their turn behind this one.
  if (!slot.is_free() && !slot.is_filled() && slot.signature().reproducible &&
      slot.replay_state() == ReplayState::kFresh)
    return {slot.turn()};
  for (size_t index = 0; index < children_.size(); ++index) {
    const auto rank = static_cast<Rank>(index);
    if (slot.has_result() ? children_[rank].watermark == oldest : slot.awaits(rank)) {
      ranks.push_back(rank);
    }
  }
  return ranks;
}

}  // namespace weir
