#include "common/wire/control.h"

#include <bit>

#include "common/base/name.h"
#include "common/wire/control_fields.h"

namespace weir {
namespace {

using control::Reader;
using control::Writer;

bool is_valid(QueuePair queue_pair) {
  return queue_pair > kControlQueuePair && queue_pair <= QueuePair{0xffffff - kQueuePairsPerRank};
}

bool is_valid(const control::Join& join) {
  return join.rank < join.ranks && join.ranks <= kMaxRanks && is_valid(join.queue_pair) &&
         join.highest_epoch_seen < UINT32_MAX / 2 && is_valid_name(join.tenant) &&
         is_valid_name(join.job) && is_valid_name(join.host) &&
         join.aggregators <= Aggregators::kServer && join.ranks_known <= join.ranks &&
         join.stages <= Stages::kStaged;
}

bool is_valid(const Plan& plan) {
  return std::has_single_bit(plan.payload_bytes) &&
         plan.payload_bytes >= payload_bytes_for(kMinMtu) &&
         plan.payload_bytes <= kMaxPayloadBytes && plan.lanes <= kMaxLanes &&
         plan.window_chunks >= 1 && plan.window_chunks <= kMaxWindowChunks &&
         plan.aggregators > Aggregators::kAuto && plan.aggregators <= Aggregators::kServer &&
         (plan.flat_lanes == 0 || plan.flat_lanes < plan.lanes) &&
         plan.fallback <= FallbackReason::kOneHost && plan.flow_control <= FlowControl::kLossy &&
         plan.congestion <= Congestion::kNone;
}

bool is_valid(const control::Offer& offer) {
  const auto is_usable = [](const control::Entry& entry) {
    return entry.lanes > 0 && is_valid(entry.queue_pair);
  };
  return is_valid(offer.plan) && std::ranges::all_of(offer.entries, is_usable) &&
         offer.first_rank + offer.roster.size() <= offer.plan.ranks &&
         (offer.plan.may_change || !(offer.plan.is_parked() || offer.plan.is_deep));
}

bool is_valid(const control::Leave& leave) {
  return leave.departure <= Departure::kFailed && leave.cause <= Cause::kUnreachable;
}
bool is_valid(const control::End& end) { return end.failure.cause <= Cause::kUnreachable; }
bool is_valid(const control::Gone& gone) { return gone.failure.cause <= Cause::kUnreachable; }
bool is_valid(const control::Relay& relay) { return is_valid(relay.end); }

bool is_valid(Position position) {
  return position.collective >= CollectiveNumber() && position.collective.index() < INT64_MAX / 2;
}
bool is_valid(const control::Accept& accept) { return is_valid(accept.first_lacking); }
bool is_valid(const control::Run& run) { return is_valid(run.start); }

bool is_valid(const control::Install& install) {
  const Vertex& vertex = install.vertex;
  return is_valid(install.plan) && is_valid_name(install.tenant) &&
         install.plan.ranks <= kMaxRanks && install.children >= 1 &&
         install.children <= install.plan.ranks &&
         install.first_child + vertex.children.size() <= install.children && vertex.lanes >= 1 &&
         vertex.first_lane + vertex.lanes <= install.plan.lanes &&
         std::ranges::is_sorted(vertex.children, {}, &Branch::rank) &&
         std::ranges::all_of(vertex.children, [&](const Branch& child) {
           return child.kind <= Branch::kHost && child.rank < install.plan.ranks;
         });
}
bool is_valid(const control::Lease& lease) {
  return lease.order <= control::Lease::Order::kRemove && is_valid(lease.start);
}
bool is_valid(const control::Installed& installed) {
  return installed.state <= control::Installed::State::kRunning &&
         installed.highest_epoch_seen < UINT32_MAX / 2 &&
         (!installed.dispute || installed.dispute->cause == Cause::kMismatch ||
          installed.dispute->cause == Cause::kUnreachable);
}
bool is_valid(const auto& /*body*/) { return true; }

template <size_t kIndex = 0>
bool read_body(size_t index, Reader& reader, Control& message) {
  if constexpr (kIndex == std::variant_size_v<decltype(Control::body)>) {
    return false;
  } else {
    if (index != kIndex) return read_body<kIndex + 1>(index, reader, message);
    auto& body = message.body.emplace<kIndex>();
    reader(body);
    return !reader.is_truncated() && is_valid(body);
  }
}

std::vector<uint8_t> encode(const Control& message, size_t text_bytes) {
  Writer writer{text_bytes};
  writer(static_cast<uint8_t>(message.body.index() + 1), message.token);
  std::visit([&](const auto& body) { writer(body); }, message.body);
  return std::move(writer.bytes);
}

template <class... Bodies>
bool is_one_of(const Control& message) {
  return (std::holds_alternative<Bodies>(message.body) || ...);
}

}  // namespace

bool Control::is_for_controller() const {
  return is_one_of<control::Join, control::Accept, control::Alive, control::Activity,
                   control::Leave, control::Report, control::Relay, control::Installed,
                   control::Standby>(*this);
}

bool Control::is_for_aggregator() const {
  return is_one_of<control::Install, control::Lease>(*this);
}

std::optional<Control> parse_control(ConstBytes payload, TenantId tenant) {
  Reader reader(payload);
  Control message{.tenant = tenant};
  uint8_t type = 0;
  reader(type, message.token);
  if (type == 0 || !read_body(type - 1U, reader, message)) return {};
  return message;
}

void send_control(Ports& ports, const Route& route, const Control& message, size_t padded_bytes) {
  std::vector<uint8_t> bytes = encode(message, kMaxControlTextBytes);
  if (bytes.size() > kMaxControlBytes && is_one_of<control::End, control::Relay>(message))
    bytes = encode(message, kMaxControlBytes - encode(message, 0).size());
  bytes.resize(std::max(bytes.size(), padded_bytes));
  if (route.is_sealed()) return route.key_provider->send_control(ports, route, bytes);
  send_frame(ports, route, {.header = {.kind = Kind::kControl}}, bytes);
}

uint32_t hash_of(const Plan& plan, const Roster& roster) {
  Writer writer;
  writer(plan, roster);
  return extend_crc(0, writer.bytes);
}

}  // namespace weir
