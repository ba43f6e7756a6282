#include "tools/weir/replay/verifier.h"

#include "tools/weir/replay/report.h"

namespace weir::replay {
namespace {

bool have_same_headers(const WeirFrame& one, const WeirFrame& other) {
  const auto head_of = [](const WeirFrame& frame) {
    return std::span(frame.packet.bytes.data(), frame.payload.data());
  };
  return std::ranges::equal(head_of(one), head_of(other));
}

// The frame's bytes with `payload` put in. A sealed frame keeps its own, as a new payload would
// need a new GCM tag.
std::vector<uint8_t> with_payload(const RecordedFrame& frame, const WeirFrame& read,
                                  ConstBytes payload) {
  std::vector<uint8_t> bytes = frame.bytes;
  if (!read.sealed && payload.size() == read.payload.size())
    copy_bytes(&bytes[static_cast<size_t>(read.payload.data() - frame.bytes.data())], payload);
  repair_checksums(bytes);
  return bytes;
}

}  // namespace

void Verifier::note_bad_tag(const RecordedFrame& frame) {
  const auto own = first_bad_tag_ ? std::nullopt : switch_.read_own(frame);
  if (!own || !carries_chunk(*own)) return;
  first_bad_tag_ = {frame.number, own->header,
                    "it fails its tag, but the switch went on as if it had passed"};
}

bool Verifier::compare(const RecordedFrame& recorded, const PortFrame* replayed) {
  const auto own = switch_.read_own(recorded);
  const bool is_result = own && carries_chunk(*own);
  if (replayed == nullptr || *replayed != recorded) {
    const auto again =
        replayed != nullptr && is_result ? read_frame(replayed->bytes) : std::nullopt;
    if (!again || !have_same_headers(*own, *again)) {
      check_icrc(recorded);
      note_divergence({recorded.number, is_result ? std::optional(own->header) : std::nullopt,
                       replayed == nullptr ? "the replay does not send it"
                                           : "the replay sends another in its place"});
      return false;
    }
    note_payloads(recorded.number, own->header, plaintext_of(*own), plaintext_of(*again));
  }
  ++findings_.frames_through_engine;
  findings_.results_checked += is_result ? 1 : 0;
  return true;
}

void Verifier::note_extra_frame() {
  note_divergence(
      {findings_.frames, {}, "after it, the replay sends a frame that the switch did not"});
}

// Another release may order its frames differently, so its divergence is not a difference.
// SlotReplay still checks its results.
void Verifier::note_divergence(const Difference& difference) {
  if (switch_.is_of_this_release()) findings_.note(first_bad_tag_.value_or(difference));
}

std::optional<std::vector<uint8_t>> Verifier::play_in_slots(const RecordedFrame& frame,
                                                            SlotReplay& slots) {
  auto own = switch_.read_own(frame);
  if (!own) {
    check_icrc(frame);
    return frame.bytes;
  }
  const bool has_key = switch_.has_key_for(*own);
  const bool is_open = has_key && switch_.open(*own);
  if (frame.is_inbound) {
    if (is_open) slots.take_inbound(*own);
    return frame.bytes;
  }
  const SlotReplay::Payload* const replayed = is_open ? slots.take_outbound(*own) : nullptr;
  if (!carries_chunk(*own)) return frame.bytes;
  if (replayed == nullptr) {
    if (has_key && !is_open) note_payloads(frame.number, own->header, {}, {});
    note_unchecked(frame.number);
    return {};
  }
  ++findings_.results_checked;
  if (!std::ranges::equal(*replayed, own->payload))
    note_payloads(frame.number, own->header, own->payload, *replayed);
  return with_payload(frame, *own, *replayed);
}

void Verifier::note_payloads(uint64_t frame, const Header& header, ConstBytes recorded,
                             ConstBytes replayed) {
  findings_.note({frame, header,
                  recorded.empty() ? "it fails its tag"
                                   : describe_first_difference(header, recorded, replayed)});
}

void Verifier::note_unchecked(uint64_t frame) {
  if (findings_.results_unchecked++ > 0) return;
  findings_.note_lack(
      fmt::format("the contributions behind some results, of which the first is frame {}", frame));
}

// Outbound frames are captured before a link can corrupt them, so a bad ICRC is the switch's fault.
void Verifier::check_icrc(const RecordedFrame& frame) {
  if (frame.is_inbound || read_frame(frame.bytes)) return;
  RecordedFrame repaired = frame;
  repair_checksums(repaired.bytes);
  const auto own = switch_.read_own(repaired);
  if (own && carries_chunk(*own)) findings_.note({frame.number, own->header, "its ICRC is wrong"});
}

std::vector<uint8_t> Verifier::plaintext_of(WeirFrame frame) {
  if (!switch_.open(frame)) return {};
  return {frame.payload.begin(), frame.payload.end()};
}

}  // namespace weir::replay
