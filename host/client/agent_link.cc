#include "host/client/agent_link.h"

#include "common/os/clock.h"

namespace weir {
namespace {

constexpr Duration kSocketTimeout = std::chrono::seconds(2);

// A new communicator's agent may stall before it has told its `liveness`, so the last is kept.
Duration patience_for(Duration liveness) {
  static std::atomic<Duration> latest = kDefaultLiveness;
  if (liveness > Duration::zero()) latest = liveness;
  return cut_off_time(latest);
}

Socket connect_to_agent(const Settings& settings) {
  auto socket = Socket::connect(settings.agent_socket);
  if (!socket) {
    throw StatusError(
        WEIR_ERROR_UNREACHABLE,
        "cannot reach the agent of host {} at {}: {}; start it, or check WEIR_DIR and "
        "WEIR_HOST",
        settings.host, settings.agent_socket.string(), std::generic_category().message(errno));
  }
  return std::move(*socket);
}

}  // namespace

AgentLink::AgentLink(const Settings& settings)
    : host_(settings.host),
      socket_([&] { return connect_to_agent(settings); }),
      memory_(create_shared_memory("weir-channel", sizeof(ChannelLayout))),
      mapping_(memory_),
      channel_(*reinterpret_cast<ChannelLayout*>(mapping_.bytes().data())) {
  prefer_huge_pages(mapping_.bytes().first(kMaxStagingBytes));
  Hello hello{.rank = static_cast<uint32_t>(settings.rank),
              .ranks = static_cast<uint32_t>(settings.size),
              .timeout_ns = settings.timeout.count(),
              .aggregators = settings.aggregators,
              .stages = settings.stages};
  settings.tenant.copy(hello.tenant.data(), kMaxNameBytes);
  settings.job.copy(hello.job.data(), kMaxNameBytes);
  // If the send fails, the agent has closed the socket, and `check_health` will say why.
  socket_.send(bytes_of(hello), kSocketTimeout, memory_.get());
  memory_ = {};
}

bool AgentLink::send(const Request& request, int attachment) const {
  return socket_.send(bytes_of(request), kSocketTimeout, attachment);
}

CallerBuffer AgentLink::share(ConstBytes bytes) {
  if (bytes.empty()) return {nullptr, SharedBytes{}};
  const auto allocation = SharedHeap::instance().find(bytes);
  if (!allocation) return {};
  const Region& region = *allocation->region();
  if (!allocation->can_be_shared() || !map(allocation->region())) return {allocation};
  allocation->prepare(bytes);
  uint8_t* const start = region.bytes().data();
  const auto offset = static_cast<uint64_t>(bytes.data() - start);
  return {allocation, SharedBytes{start + offset, {region.id(), offset}, allocation}};
}

bool AgentLink::map(const std::shared_ptr<Region>& region) {
  if (shared_regions_.contains(region->id())) return true;
  std::erase_if(shared_regions_, [&](const auto& entry) {
    return entry.second.expired() && send({.type = RequestType::kUnmap, .region = entry.first});
  });
  if (!send({.type = RequestType::kMap, .region = region->id()}, region->fd())) return false;
  shared_regions_.emplace(region->id(), region);
  return true;
}

SharedBytes AgentLink::allocate(size_t bytes) {
  auto* const memory = static_cast<uint8_t*>(SharedHeap::instance().allocate(bytes));
  std::optional<SharedBytes> buffer = share({memory, bytes}).shared;
  const int cause = errno;
  // From here on, only `buffer->hold` keeps the allocation alive.
  SharedHeap::instance().free(memory);
  if (buffer) return std::move(*buffer);
  const bool is_gone = cause == EAGAIN || cause == EPIPE || cause == ECONNRESET;
  failure_ = StatusError(is_gone ? WEIR_ERROR_UNREACHABLE : WEIR_ERROR_SYSTEM,
                         "cannot share memory with the agent of host {}: {}", host_,
                         std::generic_category().message(cause));
  throw StatusError(*failure_);
}

void AgentLink::wake_agent_if_asleep() {
  if (channel_.must_wake_agent()) socket_.send(bytes_of(Request{.type = RequestType::kWake}));
}

std::optional<StatusError> AgentLink::job_failure() const {
  const auto failure = channel_.failure();
  if (!failure) return {};
  return StatusError(*failure);
}

std::optional<StatusError> AgentLink::check_health(Time now) {
  if (auto failure = job_failure()) return failure;
  return check_agent(now);
}

void AgentLink::require(std::string_view request) const {
  if (socket_.send(request, kSocketTimeout) || errno == EPIPE || errno == ECONNRESET) return;
  throw StatusError(WEIR_ERROR_UNREACHABLE, "the agent of host {} takes no requests", host_);
}

void AgentLink::ask_for_region(Rank lender, RegionId region) {
  require(bytes_of(BorrowRequest{{.type = RequestType::kBorrow, .region = region}, lender}));
}

void AgentLink::raise(const Alarm& alarm) {
  AlarmRequest request{.collective = alarm.failure.first_collective,
                       .kind = alarm.kind,
                       .cause = alarm.failure.cause,
                       .blamed = RankBits::of(alarm.failure.blamed)};
  alarm.failure.text.copy(request.text.data(), request.text.size());
  require(bytes_of(request));
}

void AgentLink::stand_by(RequestType request) { require(bytes_of(Request{.type = request})); }

void AgentLink::vote(const control::Vote& vote) {
  require(bytes_of(VoteRequest{.finished = vote.finished,
                               .round = vote.round,
                               .has_joined = vote.has_joined ? 1U : 0U,
                               .unawaited = RankBits::of(vote.unawaited)}));
}

std::optional<GrantedMemory> AgentLink::take_grant() {
  if (grants_.empty()) read_socket();
  if (grants_.empty() && failure_) throw StatusError(*failure_);
  if (grants_.empty()) return {};
  GrantedMemory grant = std::move(grants_.front());
  grants_.pop_front();
  return grant;
}

void AgentLink::read_socket() {
  while (!failure_) {
    std::optional<Received> message = socket_.receive();
    if (!message) return;
    if (message->has_more_attachments) {
      failure_ = StatusError(WEIR_ERROR_SYSTEM,
                             "cannot take shared memory from the agent: too many open files");
    } else if (message->attachment) {
      const Grant grant = message_from<Grant>(message->bytes).value_or(Grant{});
      grants_.push_back(
          {static_cast<Rank>(grant.lender), grant.region, std::move(message->attachment)});
    } else if (message->bytes.empty()) {
      failure_ = StatusError(WEIR_ERROR_UNREACHABLE, "the agent of host {} has died or was stopped",
                             host_);
    } else {
      failure_ = StatusError(WEIR_ERROR_REFUSED, "the agent of host {} refused: {}", host_,
                             message->bytes);
    }
  }
}

std::optional<StatusError> AgentLink::check_agent(Time now) {
  if (failure_ || now < next_health_check_) return failure_;
  next_health_check_ = now + kHealthCheckInterval;
  read_socket();
  if (failure_) return failure_;
  const uint64_t heartbeat = channel_.heartbeat();
  if (std::exchange(last_heartbeat_, heartbeat) != heartbeat) missed_heartbeats_ = 0;
  const Duration patience = patience_for(channel_.liveness());
  if (++missed_heartbeats_ * kHealthCheckInterval <= patience) return {};
  return StatusError(WEIR_ERROR_UNREACHABLE, "the agent of host {} has not run for {:g} s", host_,
                     to_seconds(patience));
}

// Only EOF shows that the agent has released the buffers: it sends a refusal before it does so.
bool AgentLink::disconnect(RequestType last_request) {
  const bool is_frozen =
      missed_heartbeats_ * kHealthCheckInterval > patience_for(channel_.liveness());
  const Duration timeout = is_frozen ? Duration() : kSocketTimeout;
  const Time deadline = monotonic_now() + timeout;
  socket_.send(bytes_of(Request{.type = last_request}), timeout);
  while (const auto message = socket_.receive(deadline - monotonic_now())) {
    if (message->bytes.empty()) return true;
    if (message->has_more_attachments) break;
  }
  // The request may not have fitted in the socket buffer, so make sure that the agent sees EOF.
  socket_.shut_down();
  return false;
}

}  // namespace weir
