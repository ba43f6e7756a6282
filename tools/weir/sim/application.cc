#include "tools/weir/sim/application.h"

namespace weir::sim {
namespace {

std::vector<std::vector<uint32_t>> ranks_by_host(const JobScript& job, Stages default_stages) {
  if ((job.stages == Stages::kAuto ? default_stages : job.stages) == Stages::kFlat) return {};
  std::vector<std::vector<uint32_t>> hosts;
  std::map<std::string_view, size_t> places;
  for (uint32_t rank = 0; rank < job.ranks.size(); ++rank) {
    const size_t place = places.try_emplace(job.ranks[rank].host, hosts.size()).first->second;
    hosts.resize(places.size());
    hosts[place].push_back(rank);
  }
  return hosts;
}

}  // namespace

Application::Application(const JobScript& job, Stages default_stages, Rank rank, uint64_t job_seed,
                         ResultChecker& checker, std::function<void(Time)> wake_host)
    : job_(job),
      script_(job.ranks[rank]),
      hosts_(ranks_by_host(job, default_stages)),
      rank_(rank),
      job_seed_(job_seed),
      checker_(checker),
      wake_host_(std::move(wake_host)) {
  wake_host_(Time(script_.start));
  if (script_.ending) wake_host_(Time(script_.ending->first));
}

bool Application::serve(HostEngine& engine, Time now) {
  if (outcome_.ended || now < Time(script_.start)) return false;
  if (!library_) {
    const auto size = script_.claimed_size.value_or(static_cast<uint16_t>(job_.ranks.size()));
    library_ = std::make_unique<Library>(
        engine,
        JoinRequest{job_.tenant, job_.name, script_.claimed_rank.value_or(rank_), size,
                    job_.timeout, script_.claimed_aggregators.value_or(job_.aggregators),
                    job_.stages},
        now);
    return true;
  }
  const bool has_worked = library_->poll(now);
  const Time due = library_->deadline();
  if (due < library_due_ || now >= library_due_) wake_library_at(due);
  collect(now);
  if (library_->member().has_started() && outcome_.completions.size() == script_.calls.size()) {
    end(script_.departure, now);
  } else if (const Failure* const failure = library_->member().failure()) {
    outcome_.failure = *failure;
    end(Departure::kAborted, now);
  } else if (script_.ending && now >= Time(script_.ending->first)) {
    outcome_.failure = {.cause = Cause::kAborted, .text = "ended by its script"};
    end(script_.ending->second, now);
  } else {
    const bool has_posted = post(now);
    return advance_stream() || has_posted || has_worked;
  }
  return true;
}

void Application::wake_library_at(Time time) {
  library_due_ = time;
  if (time != kNever) wake_host_(time);
}

void Application::collect(Time now) {
  if (library_->member().has_started()) outcome_.plan = library_->member().plan();
  while (const auto id = library_->take_finished())
    --transfers_.extract(*id).mapped()->transfers_left;
  while (!in_flight_.empty() && in_flight_.front().transfers_left == 0 &&
         in_flight_.front().collectives_needed <= library_->completed()) {
    advance_stream();
    outcome_.completions.push_back(now.time_since_epoch());
    outcome_.result_hashes.push_back(in_flight_.front().check(checker_));
    outcome_.forgiven.push_back(in_flight_.front().forgiven());
    in_flight_.pop_front();
  }
}

// Only the oldest call streams.
bool Application::advance_stream() {
  Stream* const stream = in_flight_.empty() ? nullptr : in_flight_.front().stream();
  if (stream == nullptr) return false;
  const bool is_complete = in_flight_.front().collectives_needed <= library_->completed();
  const uint64_t staged =
      stream->advance(is_complete ? UINT64_MAX : library_->delivered_bytes(), checker_);
  library_->set_staged(staged);
  return std::exchange(staged_, staged) != staged;
}

bool Application::post(Time now) {
  const size_t next = outcome_.completions.size() + in_flight_.size();
  if (next == script_.calls.size() || in_flight_.size() == script_.most_in_flight ||
      !library_->can_post()) {
    return false;
  }
  const Call& call = script_.calls[next];
  if (!computing_until_) {
    computing_until_ = now + call.compute_before;
    if (now < computing_until_) wake_host_(*computing_until_);
  }
  if (now < computing_until_) return false;
  computing_until_.reset();
  outcome_.starts.push_back(now.time_since_epoch());

  Task& task = add_task(call);
  TransferId id{};
  // Ranks of one host mix shared and ordinary memory.
  const bool is_shared = derive_seed(derive_seed(job_seed_, next), rank_) % 3 != 0;
  for (Transfer transfer : task.transfers()) {
    transfer.after_collectives = task.collectives_needed;
    transfer.timeout = job_.timeout;
    while (!transfers_.emplace(id, &task).second) id = TransferId{static_cast<uint32_t>(id) + 1};
    library_->post(id, transfer, is_shared, now);
    ++task.transfers_left;
  }
  if (const weir::Call* const collective = task.collective()) {
    library_->post(
        {collective->signature, job_.timeout, collective->input, collective->output,
         task.stream() != nullptr ? std::optional(task.stream()->staging()) : std::nullopt,
         task.forgiven_bits()},
        is_shared, now);
  }
  return true;
}

Task& Application::add_task(const Call& call) {
  if (call.signature.kind == CollectiveKind::kMessage) {
    const uint64_t send_seed = seed_of_next_message(Side::kSend, call.to, call.tag);
    const uint64_t receive_seed = seed_of_next_message(Side::kReceive, call.from, call.tag);
    return in_flight_.emplace_back(call, rank_, send_seed, receive_seed);
  }
  const Part part{call.signature,
                  derive_seed(job_seed_, collectives_),
                  rank_,
                  static_cast<uint32_t>(job_.ranks.size()),
                  library_->payload_bytes(),
                  hosts_};
  Task& task = call.ring_bytes > 0 ? in_flight_.emplace_back(part, call.ring_bytes, stream_end_)
                                   : in_flight_.emplace_back(part, call.in_place);
  if (task.stream() != nullptr) stream_end_ = task.stream()->end();
  task.collectives_needed = ++collectives_;
  return task;
}

uint64_t Application::seed_of_next_message(Side side, std::optional<Rank> peer, uint32_t tag) {
  return derive_seed(derive_seed(~job_seed_, tag), messages_[{side, peer, tag}]++);
}

void Application::end(Departure departure, Time now) {
  std::exchange(library_, nullptr)->close(departure);
  in_flight_.clear();
  outcome_.ended = now.time_since_epoch();
}

void Application::lose_agent(Time now) {
  if (outcome_.ended) return;
  library_.reset();
  outcome_.failure = {.cause = Cause::kUnreachable, .text = "its own agent died"};
  outcome_.ended = now.time_since_epoch();
}

double Application::calls_done() const {
  const size_t done = outcome_.completions.size();
  if (!library_ || in_flight_.empty()) return static_cast<double>(done);
  const ChunkLayout layout(script_.calls[done].signature.as_sent(), library_->member().plan().ranks,
                           library_->payload_bytes());
  const uint64_t whole = layout.chunks() * layout.payload_bytes();
  return static_cast<double>(done) +
         static_cast<double>(library_->delivered_bytes()) / static_cast<double>(whole);
}

uint64_t Application::fingerprint() const {
  uint64_t sum = !library_ ? 0 : library_->completed();
  for (const Task& task : in_flight_) sum += task.fingerprint();
  return sum;
}

}  // namespace weir::sim
