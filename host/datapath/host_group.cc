#include "host/datapath/host_group.h"

namespace weir {
namespace {

// Sleeping ranks are woken once for this many bytes of results.
constexpr uint64_t kBytesPerWake = uint64_t{128} << 10;

std::optional<Signature> call_of(RankState& rank, uint64_t collective, uint16_t job_ranks) {
  if (rank.posted.get() <= collective) return {};
  const Signature signature = SharedSignature(rank.call(collective).signature).read();
  const bool is_valid = signature.is_valid() && signature.kind != CollectiveKind::kMessage &&
                        signature.root < job_ranks;
  return is_valid ? std::optional(signature) : std::nullopt;
}

}  // namespace

// Without an uplink no frame limits a chunk's size, and no window needs a long ring.
HostSetup host_setup_of(const Assignment& assignment) {
  const Plan& plan = assignment.plan;
  const auto is_local = [&](Rank rank) {
    return assignment.shares_host_with(assignment.roster[rank]);
  };
  HostSetup setup{{.job_ranks = plan.ranks}, ranks_where(plan.ranks, is_local)};
  setup.has_stage = plan.features.has(Features::kHostStages) && setup.has_segment();
  setup.has_uplink = setup.has_stage && !plan.stays_on_one_host();
  setup.payload_bytes = setup.has_uplink ? plan.payload_bytes : kMaxPayloadBytes;
  setup.sum_ring_bytes =
      static_cast<uint32_t>(setup.has_uplink ? staging_bytes_for(plan) : kInputRingBytes);
  return setup;
}

uint64_t HostGroup::finished_by(Rank rank) const {
  return std::min(state_of(rank).finished.get(), setup_.has_uplink ? completed_ : INT64_MAX / 2);
}

std::optional<Collective> HostGroup::take_agreed() {
  if (segment_.least(&RankState::posted) <= taken_) return {};
  const auto signature = call_of(segment_.rank(0), taken_, setup_.job_ranks);
  if (!signature) return {};
  for (size_t place = 1; place < segment_.ranks(); ++place) {
    if (call_of(segment_.rank(place), taken_, setup_.job_ranks) != signature) return {};
  }
  ++taken_;
  const StreamSpan span(stream_end_, {signature->as_sent(), setup_.job_ranks, setup_.payload_bytes},
                        true);
  stream_end_ = span.end();
  // The ranks keep their own deadlines.
  return Collective{.signature = *signature,
                    .timeout = Duration::max(),
                    .staging = segment_.sums(span.start),
                    .host_ranks = setup_.ranks};
}

// A collective's last chunk is held back until it is complete, so that no rank finishes it first.
bool HostGroup::publish(uint64_t completed, const OpenCollective* oldest,
                        uint64_t delivered_bytes) {
  uint64_t delivered = stream_end_;
  if (oldest != nullptr && oldest->staging) {
    const uint64_t last_chunk = (oldest->chunk_layout.chunks() - 1) * oldest->stride();
    delivered = oldest->staging->start + std::min(delivered_bytes, last_chunk);
  }
  delivered_ = std::max(delivered_, delivered);
  segment_.uplink().delivered.set(delivered_);
  if (std::exchange(completed_, completed) == completed &&
      delivered_ < delivered_at_wake_ + kBytesPerWake)
    return false;
  delivered_at_wake_ = delivered_;
  return true;
}

control::Report HostGroup::report() const {
  control::Report report{.collectives_agreed = segment_.least(&RankState::posted),
                         .laggards = laggards()};
  for (size_t place = 0; place < segment_.ranks(); ++place) {
    const bool has_called = segment_.rank(place).posted.get() > report.collectives_agreed;
    report.is_pending |= has_called;
    if (!has_called) report.uncalled.push_back(setup_.ranks[place]);
  }
  return report;
}

// Ranks that run go as far as the slowest lets them. So those that are furthest behind hold up the
// rest. If all are level, they wait for the network or for nothing.
Ranks HostGroup::laggards() const {
  const uint64_t oldest = segment_.least(&RankState::finished);
  if (segment_.least(&RankState::posted) <= oldest) return {};
  std::map<std::array<uint64_t, 3>, Ranks> by_progress;
  for (const Rank rank : setup_.ranks) {
    const RankState& state = state_of(rank);
    by_progress[{state.drained.get(), state.worked.get(), state.staged.get()}].push_back(rank);
  }
  if (by_progress.size() == 1) return {};
  const Ranks& last = by_progress.begin()->second;
  // In a relayed sum, the ranks after a stopped one are level with it.
  return setup_.has_uplink ? Ranks{last.front()} : last;
}

Dispute HostGroup::dispute_over(uint64_t collective) const {
  Dispute dispute{CollectiveNumber(static_cast<int64_t>(collective))};
  for (const Rank rank : setup_.ranks)
    dispute.calls.push_back(call_of(state_of(rank), collective, setup_.job_ranks));
  return dispute;
}

}  // namespace weir
