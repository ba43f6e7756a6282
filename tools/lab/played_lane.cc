#include "tools/lab/played_lane.h"

#include <bit>

#include "common/base/random.h"

namespace weir::lab {
namespace {

// The same as an agent's burst.
constexpr unsigned kBurstChunks = 16;

// A collective too long for any run to finish. A switch cannot tell which chunk is the short last
// one, so it accepts any chunk of that size. So one switch, with one MTU, serves all payload sizes.
Signature endless_sum(size_t payload_bytes) {
  return {.count = kMaxCount / 2 + payload_bytes / sizeof(float), .type = DataType::kFloat32};
}

}  // namespace

TestPayloads::TestPayloads(const Load& load, Buffers& buffers) {
  Random random(load.payload_bytes);
  for (SharedPayload& payload : payloads_) {
    payload.packet = buffers.allocate();
    if (!payload.packet) throw Error("there is no packet buffer left for the payloads");
    payload.packet.narrow(0, load.payload_bytes);
    // Small whole numbers add exactly, in any order.
    for (size_t at = 0; at < load.payload_bytes; at += sizeof(float))
      store(payload.packet.data() + at, static_cast<float>(1 + random.next() % 1000));
  }
  for (size_t step = 0; step < kVariants; ++step) {
    sums_[step].resize(load.payload_bytes);
    for (size_t at = 0; at < load.payload_bytes; at += sizeof(float)) {
      float total = 0;
      for (Rank rank = 0; rank < load.ranks; ++rank)
        total += weir::load<float>(contribution(rank, step).packet.data() + at);
      store(&sums_[step][at], total);
    }
  }
}

PlayedLane::PlayedLane(const Load& load, const Place& place, const TestPayloads& payloads,
                       Ports& ports)
    : place_(place),
      signature_(endless_sum(load.payload_bytes)),
      check_every_(load.check_every),
      payloads_(payloads),
      ports_(ports),
      states_(std::bit_ceil(size_t{place.plan.window_chunks})),
      credit_(load.joins ? 0 : place.plan.window_chunks) {
  if (load.joins) connection_.emplace(ports, place.route, place.plan, place.lane, place.rank);
}

bool PlayedLane::is_sampled(const Header& header) const {
  return is_data(header.kind) && (header.chunk + place_.rank) % check_every_ == 0;
}

bool PlayedLane::is_right(const Header& header, ConstBytes payload) const {
  const uint64_t step = step_of(watermark_.nearest(header.chunk));
  const ConstBytes expected = header.kind == Kind::kResult
                                  ? payloads_.sum(step)
                                  : payloads_.contribution(place_.rank, step).packet.bytes();
  return payload.size() == expected.size() &&
         std::memcmp(payload.data(), expected.data(), payload.size()) == 0;
}

bool PlayedLane::receive(const Envelope& envelope, Time now) {
  const Header& header = envelope.header;
  const ChunkNumber chunk = watermark_.nearest(header.chunk);
  if (!connection_) {
    const bool is_new = is_data(header.kind) && take_answer(chunk);
    credit_ = watermark_ + place_.plan.window_chunks;
    return is_new;
  }
  connection_->take_acknowledgements(header, now);
  connection_->acknowledge(envelope, now);
  const bool is_new = header.kind == Kind::kResult && take_answer(chunk);
  take_credit(header);
  if (header.kind == Kind::kRequest) note_lost(chunk);
  return is_new;
}

bool PlayedLane::take_answer(ChunkNumber chunk) {
  if (chunk < watermark_ || chunk >= next_ || state(chunk) == State::kAnswered) return false;
  state(chunk) = State::kAnswered;
  while (watermark_ < next_ && state(watermark_) == State::kAnswered) ++watermark_;
  return true;
}

void PlayedLane::take_credit(const Header& header) {
  if (is_later(header.generation, generation_)) {
    generation_ = header.generation;
    credit_ = watermark_;
    for (ChunkNumber chunk = watermark_; chunk < next_; ++chunk) note_lost(chunk);
  }
  if (header.generation == generation_) {
    credit_ =
        std::clamp(credit_.nearest(header.credit), credit_, watermark_ + place_.plan.window_chunks);
  }
}

void PlayedLane::note_lost(ChunkNumber chunk) {
  if (chunk < watermark_ || chunk >= next_ || state(chunk) == State::kAnswered) return;
  state(chunk) = State::kLost;
  has_lost_ = true;
}

bool PlayedLane::can_send(Time now) {
  return connection_ ? connection_->can_send_chunk(now) : ports_.has_room(place_.route.port);
}

bool PlayedLane::transmit(Time now) {
  if (connection_)
    connection_->recover(now, [&](Item item) { note_lost(ChunkNumber(item.number)); });
  if (has_lost_) send_lost(now);
  for (unsigned burst = 0; burst < kBurstChunks && next_ < credit_ && can_send(now); ++burst)
    send(std::exchange(next_, next_ + 1), now);
  if (!connection_) return next_ < credit_;

  // Credit grows only when the aggregator hears a newer watermark.
  const bool owes_watermark = next_ >= credit_ && watermark_told_ < watermark_;
  connection_->send_ack_if_due(header_for(Kind::kAck, next_), owes_watermark, now);
  if (owes_watermark) watermark_told_ = watermark_;
  return next_ < credit_ || has_lost_ || connection_->has_lost();
}

void PlayedLane::send_lost(Time now) {
  for (ChunkNumber chunk = watermark_; chunk < next_; ++chunk) {
    if (state(chunk) != State::kLost) continue;
    if (chunk >= credit_ || !can_send(now)) return;
    ports_.counters().resend(payloads_.sum(0).size());
    send(chunk, now);
  }
  has_lost_ = false;
}

void PlayedLane::send(ChunkNumber chunk, Time now) {
  Header header = header_for(Kind::kContribution, chunk);
  header.collective = CollectiveNumber().wire();
  header.signature = signature_;
  header.contributors = 1;
  state(chunk) = State::kAwaited;
  watermark_told_ = watermark_;
  const SharedPayload& contribution = payloads_.contribution(place_.rank, step_of(chunk));
  connection_ ? connection_->send(header, chunk.index(), now, contribution)
              : send_frame(ports_, place_.route, {.header = header}, contribution);
}

Header PlayedLane::header_for(Kind kind, ChunkNumber chunk) const {
  return {.kind = kind,
          .epoch = epoch(),
          .lane = place_.lane,
          .chunk = chunk.wire(),
          .watermark = watermark_.wire(),
          .generation = generation_};
}

}  // namespace weir::lab
