// What the launcher that started this process says of its rank and its job: torchrun and its like,
// Open MPI, MPICH or Slurm.
//
// Launchers nest, and a process inherits the variables of the outer ones too. The innermost is the
// one whose variables the fewest of the process's ancestors have as well.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace weir {

struct Launch {
  int32_t rank = 0;
  int32_t size = 0;
  std::optional<std::string> job;  // the same in all its ranks, and in no other job's
};

// Throws a StatusError if there is none, or if two disagree and either could be the innermost.
Launch find_launch();

// For a process that gives its own rank. A launcher that gave it another has not started this job.
std::optional<std::string> find_launched_job(int32_t rank, int32_t size);

}  // namespace weir
