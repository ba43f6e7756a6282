// Reads a scenario's [[job]].
#include <algorithm>

#include "common/base/units.h"
#include "tools/weir/sim/sections.h"

namespace weir::sim {
namespace {

constexpr uint64_t kDefaultBytes = uint64_t{1} << 20;
// Every rank's tensor and script are in the simulator's memory.
constexpr uint64_t kMostJobBytes = uint64_t{16} << 30;
constexpr int64_t kMostCalls = 10'000'000;
// As in `weir bench`.
constexpr uint64_t kBlockAlignment = 16;

// The collectives that one `size` describes. Later kinds have per-peer counts, or are messages.
constexpr auto kRepeatableNames =
    std::span(kCollectiveNames).first<static_cast<size_t>(CollectiveKind::kAlltoallv)>();

uint32_t parse_tolerance(std::string_view text) {
  const double fraction = parse_probability(text);
  if (fraction >= 1) throw Error("'{}' must be below 1; write it like 0.01 or 1%", text);
  return tolerance_of(fraction);
}

void read_ranks(const TomlSection& section, const Fabric& fabric, JobSpec& job) {
  const auto add = [&](const Host& host) {
    job.rank_hosts.insert(job.rank_hosts.end(), host.ranks, host.name);
    if (job.rank_hosts.size() > kMaxRanks) {
      section.fail("hosts",
                   fmt::format("a job has at most {} ranks; name fewer `hosts`", kMaxRanks));
    }
  };
  if (!section.has("hosts")) return void(std::ranges::for_each(fabric.hosts, add));
  for (const std::string& name : read_hosts(section, "hosts", fabric)) add(*fabric.find_host(name));
}

void read_rank(const TomlSection& section, std::string_view key, const JobSpec& job, Rank& rank) {
  section.read_integer(key, rank, 0, std::ssize(job.rank_hosts) - 1);
}

void refuse_unused_keys(const TomlSection& section, const Signature& signature) {
  const auto allow = [&](std::string_view key, bool is_used) {
    if (is_used || !section.has(key)) return;
    section.fail(key, fmt::format("{} takes no `{}`", name_of(signature.kind), key));
  };
  for (const char* key : {"op", "reproducible", "tolerance", "missing"}) {
    allow(key, signature.reduces());
  }
  for (const char* key : {"size", "type"}) allow(key, signature.kind != CollectiveKind::kBarrier);
  allow("root", signature.has_root());
}

void read_signature(const TomlSection& section, JobSpec& job) {
  Signature& signature = job.signature;
  section.read_choice("collective", signature.kind, kRepeatableNames);
  refuse_unused_keys(section, signature);
  section.read_choice("type", signature.type, kTypeNames);
  section.read_choice("op", signature.op, kOpNames);
  section.read_flag("reproducible", signature.reproducible);
  section.read("tolerance", signature.tolerance, parse_tolerance);
  section.read_choice("missing", signature.missing, kMissingNames);
  read_rank(section, "root", job, signature.root);
  if (!is_supported(signature.type, signature.op)) {
    section.fail("op", fmt::format("`op` '{}' needs an integer `type`", name_of(signature.op)));
  }
  if (signature.tolerance == 0) {
    signature.missing = Missing::kRescale;
  } else if (!signature.can_tolerate()) {
    section.fail("tolerance",
                 "`tolerance` needs a sum or avg of floats that is not `reproducible`");
  }
}

void read_memory(const TomlSection& section, JobSpec& job) {
  constexpr auto kMemoryNames = std::to_array<std::string_view>({"shared", "ordinary"});
  section.read_choice("memory", job.is_streamed, kMemoryNames);
  if (job.is_streamed &&
      (job.signature.kind != CollectiveKind::kAllreduce || job.signature.tolerance > 0)) {
    section.fail("memory",
                 "ordinary `memory` is simulated only for an allreduce with no `tolerance`");
  }
}

void read_size(const TomlSection& section, JobSpec& job) {
  using enum CollectiveKind;
  Signature& signature = job.signature;
  if (signature.kind == kBarrier) {
    signature = {.kind = kBarrier};
    return;
  }
  uint64_t bytes = kDefaultBytes;
  section.read("size", bytes, parse_size);
  const uint64_t ranks = job.rank_hosts.size();
  if (job.is_streamed && bytes > kMostJobBytes)
    section.fail("size", fmt::format("`size` must be at most {}", format_size(kMostJobBytes)));
  if (!job.is_streamed && bytes > kMostJobBytes / ranks) {
    section.fail("size", fmt::format("{} ranks of {} would take more than {} of memory", ranks,
                                     format_size(bytes), format_size(kMostJobBytes)));
  }
  const bool is_split =
      signature.kind == kReduceScatter || signature.kind == kAllgather || signature.is_exchange();
  const uint64_t blocks = is_split ? ranks : 1;
  const uint64_t step = is_split ? kBlockAlignment : size_of(signature.type);
  if (bytes < blocks * step) {
    section.fail("size", fmt::format("`size` must be at least {} bytes here", blocks * step));
  }
  signature.count = bytes / blocks / step * step / size_of(signature.type);
  job.bytes = blocks * signature.bytes();
}

void read_timing(const TomlSection& section, JobSpec& job) {
  section.read_integer("iterations", job.iterations, 1, kMostCalls / std::ssize(job.rank_hosts));
  section.read("start", job.start, parse_time);
  section.read("compute", job.compute, parse_time);
  section.read("jitter", job.jitter, parse_time);
  section.read("timeout", job.timeout, parse_time);
  if (job.timeout == Duration::zero()) section.fail("timeout", "`timeout` must be above 0");
  for (const TomlSection& slow : section.sections("straggler")) {
    slow.allow_only({"rank", "delay", "chance"});
    slow.require("rank");
    slow.require("delay");
    Straggler& straggler = job.stragglers.emplace_back();
    read_rank(slow, "rank", job, straggler.rank);
    slow.read("delay", straggler.delay, parse_time);
    slow.read("chance", straggler.chance, parse_probability);
  }
}

}  // namespace

void read_job(const TomlSection& section, ScenarioFile& file) {
  section.allow_only({"name",   "hosts",        "tenant",    "aggregators", "stages",
                      "memory", "collective",   "size",      "type",        "op",
                      "root",   "reproducible", "tolerance", "missing",     "iterations",
                      "start",  "compute",      "jitter",    "timeout",     "straggler"});
  JobSpec job{read_name(section, "name", fmt::format("job{}", file.jobs.size()))};
  if (std::ranges::count(file.jobs, job.name, &JobSpec::name) > 0) {
    section.fail("name", fmt::format("two jobs are named '{}'", job.name));
  }
  job.tenant = read_name(section, "tenant", job.tenant);
  section.read_choice("aggregators", job.aggregators, kAggregatorsNames);
  section.read_choice("stages", job.stages, kStagesNames);
  read_ranks(section, file.fabric, job);
  read_signature(section, job);
  read_memory(section, job);
  read_size(section, job);
  read_timing(section, job);
  file.jobs.push_back(std::move(job));
}

}  // namespace weir::sim
