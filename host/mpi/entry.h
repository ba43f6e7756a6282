// The plugin's form of each MPI function that preload.cc replaces.
#pragma once

#include <mpi.h>

// NOLINTBEGIN(readability-identifier-naming): preload.cc finds them by MPI's names
extern "C" {
int weir_MPI_Init(int* argc, char*** argv);
int weir_MPI_Init_thread(int* argc, char*** argv, int required, int* provided);
int weir_MPI_Finalize();
int weir_MPI_Comm_dup(MPI_Comm comm, MPI_Comm* made);
int weir_MPI_Comm_split(MPI_Comm comm, int color, int key, MPI_Comm* made);
}
// NOLINTEND(readability-identifier-naming)
