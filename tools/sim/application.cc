#include "tools/sim/application.h"

#include "common/base/error.h"
#include "tools/sim/oracle.h"

namespace weir::sim {

Application::Application(const JobScript& job, Rank rank, uint64_t job_seed, ResultChecker& checker,
                         std::function<void(Time)> wake_host)
    : job_(job),
      script_(job.ranks[rank]),
      rank_(rank),
      job_seed_(job_seed),
      checker_(checker),
      wake_host_(std::move(wake_host)) {
  wake_host_(Time(script_.start));
  if (script_.ending) wake_host_(Time(script_.ending->first));
}

bool Application::serve(HostCore& core, Time now) {
  if (outcome_.ended || now < Time(script_.start)) return false;
  if (member_ == nullptr) {
    const auto size = script_.claimed_size.value_or(static_cast<uint16_t>(job_.ranks.size()));
    member_ = &core.join(
        {job_.tenant, job_.name, script_.claimed_rank.value_or(rank_), size, job_.timeout}, now);
    return true;
  }
  collect(now);
  if (member_->has_started() && outcome_.completions.size() == script_.calls.size()) {
    end(Departure::kFinished, now);
  } else if (const Failure* const failure = member_->failure()) {
    outcome_.failure = *failure;
    end(Departure::kAborted, now);
  } else if (script_.ending && now >= Time(script_.ending->first)) {
    outcome_.failure = {.cause = Cause::kAborted, .text = "ended by its script"};
    end(script_.ending->second, now);
  } else {
    return post(now);
  }
  return true;
}

void Application::collect(Time now) {
  for (size_t call = outcome_.completions.size(); call < member_->completed(); ++call) {
    const Signature& signature = script_.calls[call].signature;
    Tensors& tensors = in_flight_.front();
    checker_.check_delivered(signature, seed_of(call), static_cast<uint32_t>(job_.ranks.size()),
                             tensors.result());
    if (!tensors.output.empty() && tensors.input != make_tensor(signature, seed_of(call), rank_)) {
      throw Error("an out-of-place collective changed its input");
    }
    outcome_.completions.push_back(now.time_since_epoch());
    outcome_.result_hashes.push_back(extend_crc(0, tensors.result()));
    in_flight_.pop_front();
  }
}

bool Application::post(Time now) {
  const size_t next = outcome_.completions.size() + in_flight_.size();
  if (next == script_.calls.size() || in_flight_.size() == script_.most_in_flight ||
      !member_->can_post()) {
    return false;
  }
  const Call& call = script_.calls[next];
  if (!computing_until_) {
    computing_until_ = now + call.compute_before;
    if (now < computing_until_) wake_host_(*computing_until_);
  }
  if (now < computing_until_) return false;
  computing_until_.reset();

  Tensors& tensors =
      in_flight_.emplace_back(Tensors{make_tensor(call.signature, seed_of(next), rank_)});
  if (!call.in_place) tensors.output.resize(tensors.input.size());
  member_->post({call.signature, job_.timeout, tensors.input.data(), tensors.result().data()}, now);
  return true;
}

void Application::end(Departure departure, Time now) {
  std::exchange(member_, nullptr)->close(departure);
  in_flight_.clear();
  outcome_.ended = now.time_since_epoch();
}

void Application::lose_agent(Time now) {
  if (outcome_.ended) return;
  member_ = nullptr;
  outcome_.failure = {.cause = Cause::kUnreachable, .text = "its own agent died"};
  outcome_.ended = now.time_since_epoch();
}

uint64_t Application::fingerprint() const {
  uint64_t sum = member_ == nullptr ? 0 : member_->completed();
  for (const Tensors& tensors : in_flight_)
    sum += extend_crc(extend_crc(0, tensors.input), tensors.output);
  return sum;
}

}  // namespace weir::sim
