#include "tools/replay/replay.h"

#include "common/fabric/fabric_file.h"
#include "tools/replay/report.h"

namespace weir::replay {
namespace {

constexpr size_t kOutputBytes = 1 << 20;
constexpr size_t kMostEvents = 10'000;
// Far more than the bursts of all ports, and all that they can bring about.
constexpr size_t kMostFramesInTurn = 1 << 15;

Secrets secrets_of(const Fabric& fabric, const Description& description, std::span<KeyFile> keys) {
  Secrets secrets{.entropy = description.entropy};
  for (const auto& [tenant, id] : description.key_ids) {
    if (const KeyFile* const file = match_key(keys, tenant, fabric.suite, id))
      secrets.keys[tenant] = file->key;
  }
  if (!fabric.has_keys() || !secrets.keys.empty()) return secrets;
  throw Error("the run was encrypted, {}; give its tenants' key files with --key",
              keys.empty() ? "and no key was given" : "under none of these keys");
}

}  // namespace

Replay::Replay(const ReplayOptions& options, std::vector<KeyFile> keys,
               std::function<Descriptor()> open_output)
    : options_(options), keys_(std::move(keys)), open_output_(std::move(open_output)) {
  if (!options.chunk) return;
  life_.emplace(options);
  findings_.life.emplace();
}

void Replay::take(Record record) {
  if (const auto* const start = std::get_if<SectionStart>(&record)) start_section(*start);
  if (const auto* const frame = std::get_if<CapturedFrame>(&record)) take_frame(*frame);
  if (const auto* const turn = std::get_if<TurnEnd>(&record); turn != nullptr && core_)
    play_turn(*turn);
  if (const auto* const gap = std::get_if<Gap>(&record)) {
    leave_core({});
    slots_.forget();
    findings_.missed_frames += gap->frames;
    findings_.note_lack(
        fmt::format("frames that the capture missed before frame {}", findings_.frames + 1));
  }
}

// A capture that was cut off may end in the middle of a turn.
void Replay::end_section() {
  std::vector<LaneView> lanes = core_ ? core_->core().lanes() : slots_.lanes();
  if (!lanes.empty()) latest_lanes_ = {findings_.frames, std::move(lanes), names_};
  leave_core({});
  slots_.forget();
}

void Replay::start_section(const SectionStart& start) {
  end_section();
  if (!start.description) {
    throw Error(
        "Weir did not write this capture, so it lacks the switch's configuration; use `weir "
        "inspect`, or capture with --capture or `weir capture`");
  }
  Description description = *start.description;
  fabric_ = parse_fabric(description.fabric, "the capture's fabric");
  const Switch* const self = fabric_.find_switch(description.node);
  if (self == nullptr)
    throw Error(
        "this is an agent's capture, and only a switch's can be replayed; use `weir inspect`");
  if (findings_.node.empty()) output_ = open_output_();
  findings_.node = self->name;
  address_ = self->address;
  for (const Node& node : fabric_.switches) names_[node.address.ip] = node.name;
  for (const Node& node : fabric_.hosts) names_[node.address.ip] = node.name;
  is_same_release_ = description.release == Description().release;

  const Secrets secrets = secrets_of(fabric_, description, keys_);
  seals_.emplace(fabric_, secrets);
  const auto lacks_key = [&](const Tenant& tenant) {
    return fabric_.has_keys() && !secrets.keys.contains(tenant.name);
  };
  std::vector<std::string> peers;
  for (const auto [link, side] : fabric_.attachments(self->name))
    peers.push_back(fabric_.links[link].ends[1 - side]);
  if (const auto tenant = std::ranges::find_if(fabric_.tenants, lacks_key);
      tenant != fabric_.tenants.end()) {
    findings_.note_lack(
        fmt::format("the key of tenant '{}', without which the core cannot run", tenant->name));
  } else if (description.has_every_turn && description.backlog_bytes.size() == peers.size()) {
    core_.emplace(fabric_, *self, description, secrets);
  } else if (self->cores > 1) {
    findings_.note_lack("the order in which the switch's several cores took their turns");
  } else {
    findings_.note_lack(
        "the switch's start, and so its core's state, and any chunk that had credit before the "
        "capture began");
  }
  description.has_every_turn = false;
  if (output_) unwritten_.add_section(description, peers);
}

void Replay::take_frame(const CapturedFrame& captured) {
  findings_.frames = captured.number;
  first_time_ = first_time_.value_or(captured.time);
  Frame frame{{captured.port, {captured.bytes.begin(), captured.bytes.end()}},
              captured.number,
              captured.time,
              captured.direction == Direction::kInbound};
  if (captured.bytes.size() < captured.original_size) {
    leave_core("the ends of frames, which were cut off");
    slots_.forget();
    return stop_at(frame);
  }
  // Other programs keep a capture's frames, but drop its turns.
  if (!turn_.empty() && (turn_.front().time != frame.time || turn_.size() == kMostFramesInTurn))
    leave_core(
        "the record of the core's turns; if frames were removed too, sums can differ by their "
        "order");
  if (!core_) return play_in_slots(frame);
  turn_.push_back(std::move(frame));
}

void Replay::play_turn(const TurnEnd& turn) {
  core_->begin_turn(turn);
  for (const Frame& frame : turn_) {
    if (!frame.is_inbound) continue;
    const auto fate = core_->receive(frame.port, frame.bytes);
    const auto own = fate == Drop::kBadTag && !first_forgery_ ? read_own(frame) : std::nullopt;
    if (own && carries_chunk(*own))
      first_forgery_ = {frame.number, own->header,
                        "it fails its tag, but the switch went on as if it had passed"};
    ++findings_.frames_through_core;
    write(frame.port, Direction::kInbound, frame.time, frame.bytes);
    follow(frame, fate);
    stop_at(frame);
    if (has_stopped()) return turn_.clear();
  }
  const std::vector<SentFrame> sent = core_->end_turn();
  const std::vector<Frame> recorded = std::exchange(turn_, {});
  auto next = sent.begin();
  uint32_t unsent = turn.unsent;
  for (const Frame& frame : recorded) {
    if (frame.is_inbound || has_stopped()) continue;
    for (; unsent > 0 && next != sent.end() && *next != frame; --unsent) ++next;
    const SentFrame* const replayed = next != sent.end() ? &*next : nullptr;
    if (replayed != nullptr) ++next;
    if (core_ && !compare(frame, replayed)) leave_core("the core's state after that difference");
    if (!core_) {
      play_in_slots(frame);
      continue;
    }
    write(frame.port, Direction::kOutbound, frame.time, replayed->bytes);
    follow(frame);
    stop_at(frame);
  }
  if (!core_ || has_stopped() || sent.end() - next == unsent) return;
  if (is_same_release_)
    findings_.note(first_forgery_.value_or(Difference{
        findings_.frames, {}, "after it, the replay sends a frame that the switch did not"}));
  leave_core("the core's state after that difference");
}

bool Replay::compare(const Frame& recorded, const SentFrame* replayed) {
  const auto own = read_own(recorded);
  const bool is_result = own && carries_chunk(*own);
  const auto again = replayed != nullptr && is_result && *replayed != recorded
                         ? read_frame(replayed->bytes)
                         : std::nullopt;
  const auto head_of = [](const WeirFrame& frame) {
    return std::span(frame.packet.bytes.data(), frame.payload.data());
  };
  if (again && std::ranges::equal(head_of(*own), head_of(*again))) {
    note_payloads(recorded, own->header, plaintext_of(*own).value_or(std::vector<uint8_t>()),
                  plaintext_of(*again).value_or(std::vector<uint8_t>()));
  } else if (replayed == nullptr || *replayed != recorded) {
    // Another release may well time its frames otherwise, and the slots will still judge its
    // results.
    check_icrc(recorded);
    const Difference other{recorded.number, is_result ? std::optional(own->header) : std::nullopt,
                           replayed == nullptr ? "the replay does not send it"
                                               : "the replay sends another in its place"};
    if (is_same_release_) findings_.note(first_forgery_.value_or(other));
    return false;
  }
  ++findings_.frames_through_core;
  findings_.results_checked += is_result ? 1 : 0;
  return true;
}

// What a switch sends is recorded before any link can damage it.
void Replay::check_icrc(const Frame& frame) {
  if (frame.is_inbound || read_frame(frame.bytes)) return;
  Frame repaired = frame;
  repair_checksums(repaired.bytes);
  const auto own = read_own(repaired);
  if (own && carries_chunk(*own)) findings_.note({frame.number, own->header, "its ICRC is wrong"});
}

void Replay::note_payloads(const Frame& frame, const Header& header, ConstBytes recorded,
                           ConstBytes replayed) {
  findings_.note({frame.number, header,
                  recorded.empty() ? "it fails its tag"
                                   : describe_first_difference(header, recorded, replayed)});
}

void Replay::leave_core(const std::string& reason) {
  if (!reason.empty())
    findings_.note_lack(is_same_release_ ? reason : "a core of the release that made it");
  if (core_) findings_.chunks += core_->chunks_aggregated();
  core_.reset();
  first_forgery_.reset();
  for (const Frame& frame : std::exchange(turn_, {})) play_in_slots(frame);
}

void Replay::play_in_slots(const Frame& frame) {
  if (has_stopped()) return;
  auto own = read_own(frame);
  const bool is_result = own && !frame.is_inbound && carries_chunk(*own);
  const bool has_key = own && (!own->sealed || seals_->key_of(*own) != nullptr);
  const bool is_open = has_key && (!own->sealed || seals_->open(*own));
  if (!own) check_icrc(frame);
  if (!is_result)
    write(frame.port, frame.is_inbound ? Direction::kInbound : Direction::kOutbound, frame.time,
          frame.bytes);
  if (is_open && frame.is_inbound) slots_.take_inbound(*own);
  const SlotReplay::Payload* const replayed =
      is_open && !frame.is_inbound ? slots_.take_outbound(*own) : nullptr;
  if (is_result && has_key && !is_open) note_payloads(frame, own->header, {}, {});
  if (is_result && replayed == nullptr && findings_.results_unchecked == 0) {
    findings_.note_lack(fmt::format(
        "the contributions behind some results, of which the first is frame {}", frame.number));
  }
  if (is_result) ++(replayed != nullptr ? findings_.results_checked : findings_.results_unchecked);
  if (replayed != nullptr) {
    std::vector<uint8_t> bytes = frame.bytes;
    if (!std::ranges::equal(*replayed, own->payload))
      note_payloads(frame, own->header, own->payload, *replayed);
    if (!own->sealed && replayed->size() == own->payload.size())
      copy_bytes(&bytes[static_cast<size_t>(own->payload.data() - frame.bytes.data())], *replayed);
    repair_checksums(bytes);
    write(frame.port, Direction::kOutbound, frame.time, bytes);
  }
  follow(frame);
  stop_at(frame);
}

std::optional<WeirFrame> Replay::read_own(const Frame& frame) const {
  const auto read = read_frame(frame.bytes);
  if (!read || read->header.kind >= Kind::kControl || read->header.sealing == Sealing::kHandshake)
    return {};
  return (frame.is_inbound ? read->packet.destination : read->packet.source) == address_.ip
             ? read
             : std::nullopt;
}

std::optional<std::vector<uint8_t>> Replay::plaintext_of(WeirFrame frame) {
  if (frame.sealed && !seals_->open(frame)) return {};
  return std::vector(frame.payload.begin(), frame.payload.end());
}

void Replay::follow(const Frame& frame, std::optional<Drop> fate) {
  const auto own = life_ && findings_.life->size() < kMostEvents ? read_own(frame) : std::nullopt;
  if (!own) return;
  std::string text =
      life_->describe(*own, frame.is_inbound,
                      name_of(frame.is_inbound ? own->packet.source : own->packet.destination));
  if (text.empty()) return;
  if (fate) text += fmt::format("; dropped as {}", kDropNames[static_cast<size_t>(*fate)]);
  findings_.life->push_back(
      {frame.number, frame.time - *first_time_, own->header.epoch.counter, std::move(text)});
}

void Replay::stop_at(const Frame& frame) {
  if (frame.number == options_.stop)
    findings_.state = {frame.number, core_ ? core_->core().lanes() : slots_.lanes(), names_};
}

std::string Replay::name_of(Ipv4 ip) const {
  return names_.contains(ip) ? names_.at(ip) : to_string(ip);
}

void Replay::write(uint32_t port, Direction direction, Duration time, ConstBytes bytes) {
  if (!output_) return;
  unwritten_.add_frame(port, direction, time, {&bytes, 1});
  if (unwritten_.bytes.size() >= kOutputBytes) flush_output();
}

void Replay::flush_output() {
  if (!write_all(output_, unwritten_.bytes))
    throw_system_error(fmt::format("cannot write {}", options_.out.string()));
  unwritten_.bytes.clear();
}

Findings Replay::finish() {
  if (findings_.node.empty()) throw Error("the capture ends before it says which node it is of");
  end_section();
  if (findings_.state) findings_.frames = findings_.state->frame;
  if (options_.stop && !findings_.state)
    findings_.state = latest_lanes_.value_or(State{findings_.frames});
  findings_.chunks += slots_.chunks_combined();
  flush_output();
  return findings_;
}

}  // namespace weir::replay
