#include "common/wire/control.h"

#include <bit>
#include <type_traits>
#include <vector>

#include "common/base/name.h"

namespace weir {
namespace {

template <class T>
using WireInteger = std::make_unsigned_t<T>;

class Writer {
 public:
  template <class... Fields>
  void operator()(const Fields&... fields) {
    (put(fields), ...);
  }

  std::vector<uint8_t> bytes;

 private:
  void put(bool flag) { bytes.push_back(flag ? 1 : 0); }

  void put(const Roster& seats) {
    put(static_cast<uint16_t>(seats.size()));
    for (const Seat& seat : seats) {
      for (const uint8_t byte : seat.address.mac.bytes) put(byte);
      (*this)(seat.address.ip, seat.first_queue_pair, seat.is_root);
    }
  }

  // As a bitmap, so that any set of a job's ranks fits a frame.
  void put(const Ranks& ranks) {
    std::vector<uint8_t> bitmap(ranks.empty() ? 0 : ranks.back() / 8U + 1);
    for (const Rank rank : ranks) bitmap[rank / 8] |= static_cast<uint8_t>(1 << (rank % 8));
    put(static_cast<uint16_t>(bitmap.size()));
    bytes.insert(bytes.end(), bitmap.begin(), bitmap.end());
  }

  template <class T>
  void put(T value) {
    const auto number = static_cast<WireInteger<T>>(value);
    for (size_t left = sizeof number; left-- > 0;)
      bytes.push_back(static_cast<uint8_t>(number >> (8 * left)));
  }

  void put(const std::string& text) {
    const auto kept = std::string_view(text).substr(0, kMaxControlTextBytes);
    put(static_cast<uint16_t>(kept.size()));
    bytes.insert(bytes.end(), kept.begin(), kept.end());
  }
};

class Reader {
 public:
  explicit Reader(ConstBytes bytes) : rest_(bytes) {}

  template <class... Fields>
  void operator()(Fields&... fields) {
    (get(fields), ...);
  }

  bool ran_out() const { return ran_out_; }

 private:
  ConstBytes take(size_t size) {
    ran_out_ = ran_out_ || size > rest_.size();
    if (ran_out_) return {};
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }

  template <class T>
  void get(T& value) {
    const ConstBytes bytes = take(sizeof value);
    if (!ran_out_) value = static_cast<T>(load_be<WireInteger<T>>(bytes.data()));
  }

  uint16_t get_length() {
    uint16_t length = 0;
    get(length);
    return length;
  }

  void get(bool& flag) {
    const ConstBytes byte = take(1);
    flag = !byte.empty() && byte[0] != 0;
  }

  void get(std::string& text) {
    const ConstBytes bytes = take(get_length());
    text.assign(bytes.begin(), bytes.end());
  }

  void get(Roster& seats) {
    for (uint16_t left = get_length(); left > 0 && !ran_out_; --left) {
      Seat& seat = seats.emplace_back();
      for (uint8_t& byte : seat.address.mac.bytes) get(byte);
      (*this)(seat.address.ip, seat.first_queue_pair, seat.is_root);
    }
  }

  void get(Ranks& ranks) {
    const ConstBytes bitmap = take(get_length());
    for (Rank rank = 0; rank < std::min<size_t>(8 * bitmap.size(), kMaxRanks); ++rank) {
      if (((bitmap[rank / 8] >> (rank % 8)) & 1) != 0) ranks.push_back(rank);
    }
  }

  ConstBytes rest_;
  bool ran_out_ = false;
};

// Each message's fields in wire order, for reading and for writing.
template <class Visit, class Body>
void visit_fields(Visit& visit, Body& body) {
  using T = std::remove_const_t<Body>;
  if constexpr (std::is_same_v<T, Plan>) {
    visit(body.epoch.counter, body.epoch.controller, body.ranks, body.payload_bytes, body.lanes,
          body.window_chunks, body.aggregators, body.detour, body.flow_control);
  } else if constexpr (std::is_same_v<T, control::Join>) {
    visit(body.rank, body.ranks, body.mtu, body.queue_pair, body.highest_epoch_seen, body.tenant,
          body.job, body.host, body.aggregators, body.has_slots, body.seats_known);
  } else if constexpr (std::is_same_v<T, control::Accept>) {
    visit(body.plan_hash);
  } else if constexpr (std::is_same_v<T, control::Leave>) {
    visit(body.departure, body.collectives_done, body.late_collective, body.cause, body.text);
  } else if constexpr (std::is_same_v<T, control::Report>) {
    visit(body.collectives_agreed, body.have_called, body.waiting_for);
  } else if constexpr (std::is_same_v<T, control::Offer>) {
    visit_fields(visit, body.plan);
    visit(body.queue_pair, body.first_seat, body.seats);
  } else if constexpr (std::is_same_v<T, control::End> || std::is_same_v<T, control::Gone>) {
    visit(body.failure.cause, body.failure.first_collective, body.failure.text);
    if constexpr (std::is_same_v<T, control::End>) visit(body.departed);
  } else {
    static_assert(std::is_empty_v<T>);
  }
}

bool is_valid(QueuePair queue_pair) {
  return queue_pair > kControlQueuePair && queue_pair <= QueuePair{0xffffff - kQueuePairsPerRank};
}

bool is_valid(const control::Join& join) {
  return join.rank < join.ranks && join.ranks <= kMaxRanks && is_valid(join.queue_pair) &&
         join.highest_epoch_seen < UINT32_MAX / 2 && is_valid_name(join.tenant) &&
         is_valid_name(join.job) && is_valid_name(join.host) &&
         join.aggregators <= Aggregators::kServer && join.seats_known <= join.ranks;
}

bool is_valid(const Plan& plan) {
  return std::has_single_bit(plan.payload_bytes) &&
         plan.payload_bytes >= payload_bytes_for(kMinMtu) &&
         plan.payload_bytes <= kMaxPayloadBytes && plan.lanes >= 1 && plan.lanes <= kMaxLanes &&
         plan.window_chunks >= 1 && plan.window_chunks <= kMaxWindowChunks &&
         plan.aggregators > Aggregators::kAuto && plan.aggregators <= Aggregators::kServer &&
         plan.detour <= Detour::kNoSwitch && plan.flow_control <= FlowControl::kLossy;
}

bool is_valid(const control::Offer& offer) {
  return is_valid(offer.plan) && (!offer.plan.is_in_switch() || is_valid(offer.queue_pair)) &&
         offer.first_seat + offer.seats.size() <= offer.plan.ranks;
}

bool is_valid(const control::Leave& leave) {
  return leave.departure <= Departure::kFailed && leave.cause <= Cause::kUnreachable;
}
bool is_valid(const control::End& end) { return end.failure.cause <= Cause::kUnreachable; }
bool is_valid(const control::Gone& gone) { return gone.failure.cause <= Cause::kUnreachable; }
bool is_valid(const auto& /*body*/) { return true; }

template <size_t kIndex = 0>
bool read_body(size_t index, Reader& reader, Control& message) {
  if constexpr (kIndex == std::variant_size_v<decltype(Control::body)>) {
    return false;
  } else {
    if (index != kIndex) return read_body<kIndex + 1>(index, reader, message);
    auto& body = message.body.emplace<kIndex>();
    visit_fields(reader, body);
    return !reader.ran_out() && is_valid(body);
  }
}

}  // namespace

bool Control::is_for_controller() const {
  return std::holds_alternative<control::Join>(body) ||
         std::holds_alternative<control::Accept>(body) ||
         std::holds_alternative<control::Alive>(body) ||
         std::holds_alternative<control::Leave>(body) ||
         std::holds_alternative<control::Report>(body);
}

std::optional<Control> parse_control(ConstBytes payload) {
  Reader reader(payload);
  Control message;
  uint8_t type = 0;
  reader(type, message.token);
  if (type == 0 || !read_body(type - 1U, reader, message)) return {};
  return message;
}

void send_control(Ports& ports, const Route& route, const Control& message, size_t padded_bytes) {
  Writer writer;
  writer(static_cast<uint8_t>(message.body.index() + 1), message.token);
  std::visit([&](const auto& body) { visit_fields(writer, body); }, message.body);
  writer.bytes.resize(std::max(writer.bytes.size(), padded_bytes));
  send_frame(ports, route, {.header = {.kind = Kind::kControl}}, writer.bytes);
}

uint32_t hash_of(const Plan& plan, const Roster& roster) {
  Writer writer;
  visit_fields(writer, plan);
  writer(roster);
  return extend_crc(0, writer.bytes);
}

}  // namespace weir
