#include "host/agent/session.h"

#include "common/os/clock.h"

namespace weir {
namespace {

constexpr Duration kBeatInterval = std::chrono::milliseconds(50);

ChannelLayout& layout_in(const Mapping& mapping) {
  if (mapping.bytes().size() < sizeof(ChannelLayout)) throw Error("the channel is too small");
  return *reinterpret_cast<ChannelLayout*>(mapping.bytes().data());
}

JoinRequest join_request(const Hello& hello) {
  if (hello.rank >= hello.ranks || hello.ranks > kMaxRanks || hello.timeout_ns <= 0 ||
      !is_valid_name(name_in(hello.tenant)) || !is_valid_name(name_in(hello.job))) {
    throw Error("the rank, size, timeout, tenant or job is invalid");
  }
  return {std::string(name_in(hello.tenant)), std::string(name_in(hello.job)),
          static_cast<Rank>(hello.rank), static_cast<uint16_t>(hello.ranks),
          Duration(hello.timeout_ns)};
}

}  // namespace

Session::Link::Link(const Descriptor& memory) : mapping(memory), channel(layout_in(mapping)) {}

void Session::read_socket() {
  try {
    while (!has_ended_) {
      const auto message = socket_.receive();
      if (!message) return;
      handle(*message);
    }
  } catch (const Error& error) {
    refuse(error);
  }
}

void Session::handle(const Received& message) {
  if (message.bytes.empty()) return end(Departure::kDied);
  const auto request = message_from<Request>(message.bytes);
  if (!request) throw Error("a request is too short");
  if (request->version != kChannelVersion) {
    throw Error("libweir speaks version {} and weir-agent version {}; use both from one release",
                request->version, kChannelVersion);
  }
  if (!link_) return greet(message);
  switch (request->type) {
    case RequestType::kMap:
      return regions_.map(request->region, message.attachment);
    case RequestType::kUnmap:
      return regions_.unmap(request->region);
    case RequestType::kWake:
      return;
    case RequestType::kFinish:
      return end(Departure::kFinished);
    case RequestType::kAbort:
      return end(Departure::kAborted);
    case RequestType::kHello:
      break;
  }
  throw Error("a request is of an unknown type");
}

void Session::greet(const Received& message) {
  const auto hello = message_from<Hello>(message.bytes);
  if (!hello || hello->request.type != RequestType::kHello)
    throw Error("a client must say hello first");
  const JoinRequest request = join_request(*hello);
  link_.emplace(message.attachment);
  member_ = &core_.join(request, monotonic_now());
}

bool Session::poll(Time now) {
  if (member_ == nullptr || !link_) return false;
  AgentEnd& channel = link_->channel;
  if (now >= next_beat_) {
    channel.beat();
    next_beat_ = now + kBeatInterval;
  }
  try {
    const bool reported = report(channel);
    return take_submissions(channel, now) || reported;
  } catch (const Error& error) {
    refuse(error);
    return true;
  }
}

bool Session::take_submissions(AgentEnd& channel, Time now) {
  bool worked = std::exchange(staged_, channel.staged()) != staged_;
  member_->set_staged(staged_);
  while (member_->can_post()) {
    const auto submission = channel.take();
    if (!submission) break;
    // The ring is quicker than the socket, where the region's own message may still be waiting.
    if (!regions_.knows(*submission)) read_socket();
    if (has_ended_) return true;
    HeldCollective held = regions_.resolve(*submission, channel.staging());
    member_->post(held.collective, now);
    open_.push(std::move(held));
    worked = true;
  }
  return worked;
}

bool Session::report(AgentEnd& channel) {
  for (; completed_ < member_->completed(); ++completed_) open_.pop();
  uint64_t delivered = 0;
  if (!open_.empty()) {
    const auto& staging = open_.front().collective.staging;
    if (staging) delivered = staging->start + member_->delivered_bytes();
  }
  const bool worked = channel.report(member_->has_started(), completed_, delivered);
  const Failure* const failure = member_->failure();
  if (failure == nullptr || std::exchange(has_reported_failure_, true)) return worked;
  channel.fail(*failure);
  return true;
}

void Session::set_asleep(bool asleep) {
  if (link_) link_->channel.set_asleep(asleep);
}

void Session::refuse(const Error& error) {
  socket_.send(error.what());
  end(Departure::kAborted);
}

void Session::end(Departure departure) {
  has_ended_ = true;
  if (member_ == nullptr || !link_) return;
  report(link_->channel);
  std::exchange(member_, nullptr)->close(departure);
}

}  // namespace weir
