#include "tools/weir/replay/chunk_history.h"

#include <fmt/format.h>

#include "common/wire/plan.h"

namespace weir::replay {
namespace {

constexpr size_t kMaxEvents = 10'000;

std::string describe_content(const WeirFrame& frame) {
  const Header& header = frame.header;
  if (header.kind == Kind::kRequest) return "a request for it";
  if (header.kind == Kind::kLost) return "word that it was lost";
  const char* const half = header.portion == Portion::kFirstHalf    ? ", first half"
                           : header.portion == Portion::kSecondHalf ? ", second half"
                                                                    : "";
  return fmt::format("{} of collective {} ({} B{}, {} rank{}{})",
                     header.kind == Kind::kResult ? "the result" : "a contribution",
                     collective_index(header.collective), frame.payload.size(), half,
                     header.contributors, header.contributors == 1 ? "" : "s",
                     header.is_left_out ? ", without its own" : "");
}

}  // namespace

void ChunkHistory::take(const CapturedSwitch& captured, const RecordedFrame& frame, Duration time,
                        std::optional<Drop> drop) {
  auto own = events_.size() < kMaxEvents ? captured.read_own(frame) : std::nullopt;
  if (!own) return;
  // Show an empty chunk as if it had a frame of its own.
  while (is_before(own->header.chunk, chunk_) && step_to_empty_chunk(own->header))
    own->payload = {};
  const Ipv4 peer = frame.is_inbound ? own->packet.source : own->packet.destination;
  std::string text = describe(*own, frame.is_inbound, captured.names().of(peer));
  if (text.empty()) return;
  if (drop) text += fmt::format("; dropped as {}", kDropNames[static_cast<size_t>(*drop)]);
  events_.push_back({frame.number, time, own->header.epoch.counter, std::move(text)});
}

bool ChunkHistory::is_first(const WeirFrame& frame, char what) {
  return seen_
      .emplace(what, frame.header.tenant, frame.header.epoch, frame.packet.source,
               frame.packet.destination, queue_pair_of(frame))
      .second;
}

std::string ChunkHistory::describe(const WeirFrame& frame, bool is_inbound,
                                   const std::string& peer) {
  const Header& header = frame.header;
  if (header.lane != lane_ || header.epoch.counter != epoch_.value_or(header.epoch.counter))
    return {};
  const bool is_downward =
      goes_down(header.kind) && (header.kind != Kind::kAck || header.credit != 0);
  // A credit or a watermark concerns this chunk only while it is at most a window past it.
  const auto has_passed = [&](uint32_t number) { return number - chunk_ - 1 < kMaxWindowChunks; };
  std::vector<std::string> parts;
  if (is_downward && has_passed(header.credit) && !has_passed(header.watermark) &&
      is_first(frame, 'c'))
    parts.emplace_back("credit for it");
  const bool names_chunk =
      header.kind <= Kind::kResult || header.kind == Kind::kRequest || header.kind == Kind::kLost;
  if (names_chunk && header.chunk == chunk_) {
    const bool is_new = is_first(frame, static_cast<char>(static_cast<int>(header.kind) * 4 +
                                                          static_cast<int>(header.portion)));
    parts.push_back(describe_content(frame) + (is_new ? "" : " again"));
  }
  if (!is_downward && has_passed(header.watermark) && is_first(frame, 'm'))
    parts.emplace_back("word that its result has arrived");
  if (parts.empty()) return {};
  return fmt::format("{} {}: {}", is_inbound ? "from" : "to", peer, fmt::join(parts, ", and "));
}

}  // namespace weir::replay
