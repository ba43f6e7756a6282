#include "host/client/launchers.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <span>
#include <vector>

#include "common/base/name.h"
#include "common/base/random.h"
#include "common/os/ancestors.h"
#include "common/os/files.h"
#include "host/client/status.h"

namespace weir {
namespace {

using Name = std::optional<std::string>;

// `shown` appears in the name. `detail` is only hashed into it, since it may be secret.
std::string job_name(std::string_view launcher, const std::string& shown, std::string_view detail) {
  uint64_t hash = 0;
  for (const char letter : fmt::format("{}/{}", shown, detail))
    hash = derive_seed(hash, static_cast<uint8_t>(letter));
  const std::string name = fmt::format("{}-{}-{:012x}", launcher, shown, hash >> 16);
  return is_valid_name(name) ? name : fmt::format("{}-{:016x}", launcher, hash);
}

std::string value_of(const char* variable) { return environment(variable).value_or(""); }

// Open MPI 4's namespaces have only 16 bits that vary, but it also gives each job a random key.
Name job_of_pmix() {
  Name space = environment("PMIX_NAMESPACE");
  if (!space) space = environment("OMPI_MCA_ess_base_jobid");
  if (!space) return {};
  return job_name("mpi", *space, value_of("OMPI_MCA_orte_precondition_transports"));
}

// MPICH's Hydra sets no job variable, but each host's proxy has mpiexec's address as an argument.
Name job_of_pmi() {
  for (const char* const variable : {"PMI_KVSNAME", "PMI_JOBID"}) {
    if (const Name id = environment(variable)) return job_name("mpi", *id, {});
  }
  for (const Ancestor& ancestor : ancestors()) {
    const auto& words = ancestor.arguments;
    const auto option = std::ranges::find(words, "--control-port");
    if (words.end() - option >= 2 && words[0].find("hydra") != std::string::npos)
      return job_name("mpi", option[1], {});
  }
  return job_of_pmix();
}

Name job_of_slurm() {
  const Name job = environment("SLURM_JOB_ID");
  if (!job) return {};
  return job_name("slurm", *job + "." + environment("SLURM_STEP_ID").value_or("batch"),
                  value_of("SLURM_CLUSTER_NAME"));
}

Name job_of_master();

struct Launcher {
  const char* rank;
  const char* size;
  Name (*job)();

  std::string describe() const {
    return fmt::format("{}={} and {}={}", rank, value_of(rank), size, value_of(size));
  }
  bool agrees_with(const Launcher& other) const {
    return environment(rank) == environment(other.rank) &&
           environment(size) == environment(other.size);
  }
};

constexpr std::array<Launcher, 4> kLaunchers{
    {{"RANK", "WORLD_SIZE", job_of_master},
     {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", job_of_pmix},
     {"PMI_RANK", "PMI_SIZE", job_of_pmi},
     {"SLURM_PROCID", "SLURM_NTASKS", job_of_slurm}}};
constexpr const Launcher* kGeneric = &kLaunchers.front();
constexpr const Launcher* kSlurm = &kLaunchers.back();

// torchrun listens at MASTER_ADDR and MASTER_PORT, so they identify its job. A script may hard-code
// them, so without torchrun the name also covers any outer launcher of the same size. A loopback
// address is unique only within its network namespace, so the name covers that too.
Name job_of_master() {
  const Name address = environment("MASTER_ADDR");
  const Name port = environment("MASTER_PORT");
  if (!address || !port) return {};
  const Name run = environment("TORCHELASTIC_RUN_ID");
  std::string detail = run.value_or("");
  for (const Launcher& outer : std::span(kLaunchers).subspan(1)) {
    if (!run && environment(outer.size) && environment(outer.size) == environment(kGeneric->size))
      detail += outer.job().value_or("");
  }
  if (address->starts_with("localhost") || address->starts_with("127.") || address == "::1" ||
      address == "0.0.0.0")
    detail += network_namespace_id();
  return job_name("master", *address + ":" + *port, detail);
}

struct Candidate {
  const Launcher* launcher;
  size_t depth = 0;  // how many ancestors, from this process up, began with its rank and size
};

// The launchers that have set a rank, the innermost first.
std::vector<Candidate> candidates() {
  std::vector<Candidate> found;
  for (const Launcher& launcher : kLaunchers) {
    if (environment(launcher.rank)) found.push_back({&launcher});
  }
  if (found.size() < 2) return found;
  const std::vector<Ancestor> lineage = ancestors();
  for (auto& [launcher, depth] : found) {
    const auto has = [&lineage, at = &depth](const char* variable) {
      return lineage[*at].variable(variable) == environment(variable);
    };
    while (depth < lineage.size() && has(launcher->rank) && has(launcher->size)) ++depth;
  }
  std::ranges::stable_sort(found, {}, [](const Candidate& each) {
    return std::pair(each.depth, !environment(each.launcher->size));
  });
  return found;
}

// Where the ancestors do not show the nesting, as on a remote host, assume that torchrun starts no
// other launcher, and that mpirun does not start Slurm.
bool is_surely_inside(const Candidate& inner, const Candidate& outer) {
  if (inner.depth < outer.depth || !environment(outer.launcher->size)) return true;
  return inner.launcher == kGeneric ? environment("TORCHELASTIC_RUN_ID").has_value()
                                    : outer.launcher == kSlurm;
}

int32_t integer_variable(const char* name) {
  const std::string text = value_of(name);
  int32_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) {
    throw StatusError(WEIR_ERROR_INVALID, "{} must be a whole number, not '{}'", name, text);
  }
  return value;
}

}  // namespace

Launch find_launch() {
  const std::vector<Candidate> found = candidates();
  if (found.empty()) {
    throw StatusError(WEIR_ERROR_INVALID,
                      "this process has no rank: start it with `weir run -n N -- COMMAND`, or set "
                      "WEIR_JOB, RANK and WORLD_SIZE");
  }
  const Launcher& inner = *found.front().launcher;
  if (!environment(inner.size)) {
    throw StatusError(WEIR_ERROR_INVALID, "{} is set, but {} is not; set it to the number of ranks",
                      inner.rank, inner.size);
  }
  Launch launch{integer_variable(inner.rank), integer_variable(inner.size)};
  for (const Candidate& other : found) {
    if (inner.agrees_with(*other.launcher)) {
      // A script may have copied the rank from an outer launcher, which then names the job.
      if (!launch.job) launch.job = other.launcher->job();
    } else if (!is_surely_inside(found.front(), other)) {
      throw StatusError(WEIR_ERROR_INVALID,
                        "two launchers disagree on this process's rank: one has set {}, and the "
                        "other {}; unset the pair that does not apply",
                        inner.describe(), other.launcher->describe());
    }
  }
  return launch;
}

std::optional<std::string> find_launched_job(int32_t rank, int32_t size) {
  for (const auto& [launcher, depth] : candidates()) {
    if (environment(launcher->rank) != std::to_string(rank) ||
        environment(launcher->size) != std::to_string(size))
      continue;
    if (Name job = launcher->job()) return job;
  }
  return environment(kGeneric->rank) ? std::nullopt : job_of_master();
}

}  // namespace weir
