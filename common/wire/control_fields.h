// The fields of control messages in wire order, and their encoding. docs/protocol.md has both.
#pragma once

#include <type_traits>
#include <vector>

#include "common/wire/control.h"

namespace weir::control {

template <class Visitor, class Body>
// NOLINTNEXTLINE(readability-function-size): a table
void visit_fields(Visitor& visit, Body& it) {
  using T = std::remove_const_t<Body>;
  if constexpr (std::is_same_v<T, Epoch>) {
    visit(it.counter, it.controller);
  } else if constexpr (std::is_same_v<T, Position>) {
    visit(it.collective, it.chunk);
  } else if constexpr (std::is_same_v<T, Address>) {
    for (auto& byte : it.mac.bytes) visit(byte);
    visit(it.ip);
  } else if constexpr (std::is_same_v<T, RankAddress>) {
    visit(it.address, it.first_queue_pair, it.is_root);
  } else if constexpr (std::is_same_v<T, Route>) {
    visit(it.remote, it.queue_pair);
  } else if constexpr (std::is_same_v<T, Branch>) {
    visit(it.route, it.rank, it.kind);
  } else if constexpr (std::is_same_v<T, Vertex>) {
    visit(it.first_lane, it.lanes, it.parent, it.children);
  } else if constexpr (std::is_same_v<T, FlatLimits>) {
    visit(it.bytes, it.widened_bytes);
  } else if constexpr (std::is_same_v<T, Entry>) {
    visit(it.node, it.lanes, it.queue_pair);
  } else if constexpr (std::is_same_v<T, Failure>) {
    visit(it.cause, it.first_collective, it.text);
  } else if constexpr (std::is_same_v<T, Plan>) {
    visit(it.epoch, it.ranks, it.payload_bytes, it.lanes, it.window_chunks, it.aggregators,
          it.fallback, it.flow_control);
  } else if constexpr (std::is_same_v<T, Join>) {
    visit(it.rank, it.ranks, it.mtu, it.queue_pair, it.highest_epoch_seen, it.tenant, it.job,
          it.host, it.aggregators, it.has_slots, it.ranks_known);
    visit(it.origin, it.epoch, it.has_started, it.stages);
    visit.trailing(it.features.bits);
  } else if constexpr (std::is_same_v<T, Accept>) {
    visit(it.plan_hash, it.first_lacking);
  } else if constexpr (std::is_same_v<T, Activity>) {
    visit(it.is_idle, it.needs_order, it.lacks_room, it.has_slots, it.is_crowded);
  } else if constexpr (std::is_same_v<T, Leave>) {
    visit(it.departure, it.collectives_done, it.late_collective, it.cause, it.text);
    visit.trailing(it.blamed, it.stands_by);
  } else if constexpr (std::is_same_v<T, Vote>) {
    visit(it.round, it.finished, it.has_joined, it.unawaited);
  } else if constexpr (std::is_same_v<T, Verdict>) {
    visit(it.round, it.finished, it.have_joined, it.survivors);
  } else if constexpr (std::is_same_v<T, Standby>) {
    visit(it.latest, it.vote);
  } else if constexpr (std::is_same_v<T, Survivors>) {
    visit(it.latest, it.lost);
  } else if constexpr (std::is_same_v<T, Report>) {
    visit(it.collectives_agreed, it.is_pending, it.has_been_reproducible, it.chunks_granted,
          it.uncalled, it.laggards);
  } else if constexpr (std::is_same_v<T, Offer>) {
    visit(it.plan, it.queue_pair, it.first_rank, it.roster, it.origin, it.plan.may_change,
          it.entries);
    visit(it.plan.is_staged, it.plan.flat_lanes, it.plan.flat_below, it.plan.is_deep);
    visit.trailing(it.plan.features.bits, it.plan.congestion, it.plan.upper_hops,
                   it.plan.has_consecutive_subtrees, it.plan.incast_nanoseconds);
  } else if constexpr (std::is_same_v<T, Run>) {
    visit(it.epoch, it.start);
  } else if constexpr (std::is_same_v<T, End>) {
    visit(it.failure, it.departed, it.is_halted);
    visit.trailing(it.failure.blamed);
  } else if constexpr (std::is_same_v<T, Gone>) {
    visit(it.failure, it.is_forgotten);
    visit.trailing(it.failure.blamed);
  } else if constexpr (std::is_same_v<T, Relay>) {
    visit(it.end);
  } else if constexpr (std::is_same_v<T, Install>) {
    visit(it.plan, it.tenant, it.children, it.first_child, it.vertex, it.layout_hash);
    visit(it.plan.flat_lanes, it.plan.flat_below);
    visit.trailing(it.plan.features.bits, it.plan.congestion, it.plan.upper_hops,
                   it.plan.has_consecutive_subtrees);
  } else if constexpr (std::is_same_v<T, Lease>) {
    visit(it.epoch, it.first_lane, it.order, it.start, it.departed, it.vertices, it.has_failed);
  } else if constexpr (std::is_same_v<T, Installed>) {
    visit(it.epoch, it.first_lane, it.state, it.children_known, it.highest_epoch_seen, it.report,
          it.dispute, it.has_heard_all);
  } else {
    static_assert(std::is_empty_v<T>);
  }
}

class Writer {
 public:
  template <class... Fields>
  void operator()(const Fields&... fields) {
    (put(fields), ...);
  }

  // A message's last fields, which are left out if all have their defaults.
  template <class... Fields>
  void trailing(const Fields&... fields) {
    if (((fields != Fields{}) || ...)) (put(fields), ...);
  }

  size_t text_bytes = kMaxControlTextBytes;
  std::vector<uint8_t> bytes;

 private:
  void put(bool flag) { bytes.push_back(flag ? 1 : 0); }
  void put(CollectiveNumber collective) { put(collective.index()); }

  void put(const std::string& text) {
    const auto kept = std::string_view(text).substr(0, text_bytes);
    put(static_cast<uint16_t>(kept.size()));
    bytes.insert(bytes.end(), kept.begin(), kept.end());
  }

  // Ranks are sent as a bitmap, so that any set of a job's ranks fits in a frame.
  void put(const Ranks& ranks) {
    std::vector<uint8_t> bitmap(ranks.empty() ? 0 : ranks.back() / 8U + 1);
    for (const Rank rank : ranks) bitmap[rank / 8] |= static_cast<uint8_t>(1 << (rank % 8));
    put(bitmap);
  }

  template <class T>
  void put(const std::vector<T>& items) {
    put(static_cast<uint16_t>(items.size()));
    for (const T& item : items) put(item);
  }

  template <class T>
  void put(const std::optional<T>& item) {
    put(item.has_value());
    if (item) put(*item);
  }

  template <class T>
  void put(const T& value) {
    if constexpr (std::is_class_v<T>) {
      visit_fields(*this, value);
    } else {
      const auto number = static_cast<std::make_unsigned_t<T>>(value);
      for (size_t left = sizeof number; left-- > 0;)
        bytes.push_back(static_cast<uint8_t>(number >> (8 * left)));
    }
  }
};

class Reader {
 public:
  explicit Reader(ConstBytes bytes) : rest_(bytes) {}

  template <class... Fields>
  void operator()(Fields&... fields) {
    (get(fields), ...);
  }

  // The zeros that fill a message may be fewer than these fields need.
  template <class... Fields>
  void trailing(Fields&... fields) {
    if (std::ranges::any_of(rest_, std::identity())) (get(fields), ...);
  }

  bool is_truncated() const { return is_truncated_; }

 private:
  ConstBytes take(size_t size) {
    is_truncated_ = is_truncated_ || size > rest_.size();
    if (is_truncated_) return {};
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }

  template <class T>
  T read() {
    T value{};
    get(value);
    return value;
  }

  void get(bool& flag) { flag = read<uint8_t>() != 0; }
  void get(CollectiveNumber& collective) { collective = CollectiveNumber(read<int64_t>()); }

  void get(std::string& text) {
    const ConstBytes bytes = take(read<uint16_t>());
    text.assign(bytes.begin(), bytes.end());
  }

  void get(Ranks& ranks) {
    const ConstBytes bitmap = take(read<uint16_t>());
    for (Rank rank = 0; rank < std::min<size_t>(8 * bitmap.size(), kMaxRanks); ++rank) {
      if (((bitmap[rank / 8] >> (rank % 8)) & 1) != 0) ranks.push_back(rank);
    }
  }

  template <class T>
  void get(std::vector<T>& items) {
    for (auto left = read<uint16_t>(); left > 0 && !is_truncated_; --left)
      get(items.emplace_back());
  }

  template <class T>
  void get(std::optional<T>& item) {
    if (read<bool>()) item = read<T>();
  }

  template <class T>
  void get(T& value) {
    if constexpr (std::is_class_v<T>) {
      visit_fields(*this, value);
    } else if (const ConstBytes bytes = take(sizeof value); !is_truncated_) {
      value = static_cast<T>(load_be<std::make_unsigned_t<T>>(bytes.data()));
    }
  }

  ConstBytes rest_;
  bool is_truncated_ = false;
};

}  // namespace weir::control
