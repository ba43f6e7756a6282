// Finds this process's rank and job in the environment of its launcher: torchrun and its like, Open
// MPI, MPICH or Slurm.
//
// Launchers nest, and a process inherits the variables of the outer ones too. The innermost is the
// one whose variables the fewest of the process's ancestors share.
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

// Throws a StatusError if there is no launcher, or if two disagree and either could be innermost.
Launch find_launch();

// The job's name, for a caller that passes its own rank and size. A launcher that set different
// ones did not start this job, and is ignored.
std::optional<std::string> find_launched_job(int32_t rank, int32_t size);

}  // namespace weir
