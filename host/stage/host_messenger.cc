#include "host/stage/host_messenger.h"

namespace weir {
namespace {

// A lent message is cut too, so that no call of `advance` takes long.
constexpr uint64_t kLentPieceBytes = uint64_t{1} << 20;

}  // namespace

// A rank's block for itself need not wait until the others have agreed on the collective.
void HostMessenger::post(TransferId id, const Transfer& transfer, std::optional<RegionOffset> loan,
                         Time now) {
  const bool lends = setup_.may_lend && transfer.signature.bytes() > segment_.cell_bytes();
  Open& open = open_[id] = {transfer, id, lends ? loan : std::nullopt};
  if (transfer.after_collectives == 0 || transfer.peer == rank_) return begin(open, now);
  deferred_.push_back(&open);
  ++open_blocks_[transfer.after_collectives];
  publish_oldest_block();
}

Note HostMessenger::ready_note(const Open& receive) {
  return {.signature = SharedSignature::of(receive.signature),
          .tag = receive.tag,
          .receive = static_cast<uint32_t>(receive.id)};
}

void HostMessenger::begin(Open& transfer, Time now) {
  transfer.deadline = saturating_add(now, transfer.timeout);
  next_timeout_ = std::min(next_timeout_, transfer.deadline);
  Link& link = links_[transfer.peer];
  link.place = setup_.place_of(transfer.peer);
  ++link.open;
  if (transfer.is_watch()) ++watches_;
  if (transfer.is_send()) {
    start(link, link.matcher.add(transfer));
  } else if (transfer.peer == rank_) {
    take_ready(link, ready_note(transfer));
  } else {
    link.unannounced_receives.push_back(&transfer);
  }
}

void HostMessenger::take_ready(Link& link, const Note& ready) {
  const Signature signature = ready.signature.read();
  if (!signature.is_valid() || link.matcher.unmatched_receives() >= kMaxTransfers) return;
  start(link, link.matcher.add(PostedReceive{ready.receive, ready.tag, signature}));
}

// A rank's messages to itself end at once.
void HostMessenger::start(Link& link, const std::optional<Matches::Match>& match) {
  if (const auto answer = link.place == place_ ? link.matcher.take_answer() : std::nullopt) {
    const Open& watch = open_.at(TransferId{answer->watch.id});
    store(watch.data, answer->tag);
    finish(link, watch);
  }
  if (!match || failure_ == Cause::kMismatch) return;
  const auto& [send, ready] = *match;
  if (ready.signature != send.signature) return fail(mismatch_of(rank_, send, ready.signature));
  send.receive = ready.id;
  if (send.peer != rank_) return link.sending.push_back(&send);
  const Open& receive = open_.at(TransferId{ready.id});
  copy_payload(receive.data, {send.data, send.signature.bytes()});
  finish(link, receive);
  finish(link, send);
}

bool HostMessenger::advance(uint64_t collectives_finished, Time now) {
  if (open_.empty()) return false;
  const uint64_t before = steps_;
  for (; !deferred_.empty() && deferred_.front()->after_collectives <= collectives_finished;
       deferred_.pop_front())
    begin(*deferred_.front(), now);
  for (auto& [peer, link] : links_) {
    if (link.open > 0 && peer != rank_) serve(peer, link);
  }
  if (now >= deadline()) check_deadlines(now);
  return steps_ != before;
}

void HostMessenger::drain() {
  for (auto& [peer, link] : links_) confirm(link);
}

// The peer's departure is read first, so all that it did before it left is seen too.
void HostMessenger::serve(Rank peer, Link& link) {
  const bool has_left = driver_.has_left(peer);
  take_notes(peer, link);
  put_notes(link);
  confirm(link);
  if (!has_left || link.open == 0 || failure_) return;
  for (const auto& [id, transfer] : open_) {
    const bool has_begun = std::ranges::find(deferred_, &transfer) == deferred_.end();
    if (transfer.peer == peer && has_begun && !transfer.is_watch())
      return fail(departure_before(rank_, transfer));
  }
}

void HostMessenger::take_notes(Rank peer, Link& link) {
  NoteRing& ring = segment_.notes(link.place, place_);
  const uint64_t end = ring.put.get();
  if (end - link.taken > NoteRing::kNotes) return;
  for (; link.taken < end; ++steps_) {
    const Note note = ring.notes[link.taken % NoteRing::kNotes];
    if (note.kind == Note::kReady) {
      take_ready(link, note);
    } else if (!take_piece(peer, link, note)) {
      return;
    }
    ring.taken.set(++link.taken);
  }
}

// False if the sender's buffer cannot be borrowed now.
bool HostMessenger::take_piece(Rank peer, Link& link, const Note& piece) {
  const auto found = open_.find(TransferId{piece.receive});
  if (found == open_.end() || found->second.is_send() || found->second.peer != peer ||
      !found->second.is_announced)
    return true;
  Open& receive = found->second;
  uint64_t bytes = std::min(piece.bytes, receive.signature.bytes() - receive.moved_bytes);
  if (piece.kind == Note::kLentPiece && setup_.may_lend) {
    const Borrowing borrowing(segment_, place_);
    const uint8_t* const from =
        borrowing.is_open(link.place) ? driver_.borrow(peer, piece.location, bytes) : nullptr;
    if (from == nullptr) return false;
    copy_payload(receive.data + receive.moved_bytes, {from, bytes});
  } else {
    bytes = std::min<uint64_t>(bytes, segment_.cell_bytes());
    copy_payload(receive.data + receive.moved_bytes,
                 {segment_.cell(link.place, place_, link.taken), bytes});
  }
  receive.moved_bytes += bytes;
  if (receive.moved_bytes == receive.signature.bytes()) finish(link, receive);
  return true;
}

void HostMessenger::put_notes(Link& link) {
  NoteRing& ring = segment_.notes(place_, link.place);
  for (const uint64_t end = std::min(ring.taken.get(), link.put) + NoteRing::kNotes; link.put < end;
       ++steps_) {
    Note& note = ring.notes[link.put % NoteRing::kNotes];
    if (!link.unannounced_receives.empty()) {
      note = ready_note(*link.unannounced_receives.front());
      link.unannounced_receives.front()->is_announced = true;
      link.unannounced_receives.pop_front();
    } else if (const auto answer = link.matcher.take_answer()) {
      note = note_of(link, *answer);
    } else if (!link.sending.empty()) {
      note = next_piece(link);
    } else {
      return;
    }
    ring.put.set(++link.put);
  }
}

Note HostMessenger::note_of(const Link& link, const Matches::Answer& answer) {
  store(segment_.cell(place_, link.place, link.put), answer.tag);
  return {.bytes = sizeof answer.tag, .receive = answer.watch.id, .kind = Note::kPiece};
}

// An empty message has one empty piece.
Note HostMessenger::next_piece(Link& link) {
  Open& send = *link.sending.front();
  const uint64_t left = send.signature.bytes() - send.moved_bytes;
  Note piece{.receive = send.receive, .kind = send.loan ? Note::kLentPiece : Note::kPiece};
  if (send.loan) {
    piece.bytes = std::min(left, kLentPieceBytes);
    piece.location = {send.loan->region, send.loan->offset + send.moved_bytes};
  } else {
    piece.bytes = std::min<uint64_t>(left, segment_.cell_bytes());
    copy_payload(segment_.cell(place_, link.place, link.put),
                 {send.data + send.moved_bytes, piece.bytes});
  }
  send.moved_bytes += piece.bytes;
  if (piece.bytes == left) {
    send.last_note = link.put;
    link.unconfirmed.push_back(&send);
    link.sending.pop_front();
  }
  return piece;
}

void HostMessenger::confirm(Link& link) {
  for (; !link.unconfirmed.empty() &&
         link.unconfirmed.front()->last_note < segment_.notes(place_, link.place).taken.get();
       link.unconfirmed.pop_front())
    finish(link, *link.unconfirmed.front());
}

void HostMessenger::finish(Link& link, const Open& transfer) {
  if (transfer.after_collectives > 0 && transfer.peer != rank_) {
    if (--open_blocks_[transfer.after_collectives] == 0)
      open_blocks_.erase(transfer.after_collectives);
    publish_oldest_block();
  }
  if (transfer.peer != rank_)
    segment_.rank(place_).count(kMessageBytes, transfer.signature.bytes());
  --link.open;
  if (transfer.is_watch()) --watches_;
  ++steps_;
  finished_.push_back(transfer.id);
  open_.erase(finished_.back());
  if (open_.empty()) next_timeout_ = kNever;
}

std::optional<TransferId> HostMessenger::take_finished() {
  if (finished_.empty()) return {};
  const TransferId id = finished_.front();
  finished_.pop_front();
  return id;
}

void HostMessenger::publish_oldest_block() {
  segment_.rank(place_).oldest_block.set(open_blocks_.empty() ? 0 : open_blocks_.begin()->first);
}

void HostMessenger::check_deadlines(Time now) {
  next_timeout_ = kNever;
  for (const auto& [id, transfer] : open_) {
    if (now >= transfer.deadline) {
      next_timeout_ = kNever;
      return fail(timeout_of(rank_, transfer));
    }
    next_timeout_ = std::min(next_timeout_, transfer.deadline);
  }
}

// After a peer's departure the agent may wait for earlier collectives, so a timeout can still
// follow.
void HostMessenger::fail(Failure failure) {
  if (failure_ && (failure_ != Cause::kPeerLeft || failure.cause != Cause::kTimeout)) return;
  failure_ = failure.cause;
  driver_.raise({Alarm::kMessage, std::move(failure)});
}

}  // namespace weir
