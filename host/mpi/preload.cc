// libweir-mpi.so: the MPI functions that Weir replaces, for any MPI library.
//
// Open MPI and MPICH differ in every handle and constant, and a preload cannot know which of them a
// program will load. So this library links neither. At the first call it finds the program's, and
// loads the plugin that was built for it. Until then it does nothing, so it is harmless in the
// shells and launchers that inherit LD_PRELOAD.
#include <dlfcn.h>
#include <link.h>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "host/mpi/print.h"

namespace weir::mpi {
namespace {

// Any argument of these functions fits a word, and takes one word's place in a call. So one
// signature serves them all: the callee ignores the words that it has no parameters for.
using Word = uintptr_t;
using Function = int (*)(Word, Word, Word, Word, Word, Word, Word, Word);

Dl_info object_of(const void* address) {
  Dl_info object{};
  ::dladdr(address, &object);
  return object;
}

// RTLD_NEXT would not do: Python loads an MPI library outside the global scope.
void* find_elsewhere(const char* symbol) {
  std::vector<std::string> names;
  const auto list = [](dl_phdr_info* object, size_t /*size*/, void* found) {
    static_cast<std::vector<std::string>*>(found)->emplace_back(object->dlpi_name);
    return 0;
  };
  ::dl_iterate_phdr(list, &names);
  const void* const own = object_of(reinterpret_cast<void*>(&find_elsewhere)).dli_fbase;
  for (const std::string& name : names) {
    void* const object = name.empty() ? nullptr : ::dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    void* const address = object != nullptr ? ::dlsym(object, symbol) : nullptr;
    if (address != nullptr && object_of(address).dli_fbase != own) return address;
  }
  return nullptr;
}

// MPI 5's standard ABI is a third one, whichever library has it.
bool has_standard_abi() {
  int major = 0;
  int minor = 0;
  const auto ask = reinterpret_cast<int (*)(int*, int*)>(find_elsewhere("PMPI_Abi_get_version"));
  return ask != nullptr && ask(&major, &minor) == 0 && major > 0;
}

void* load_plugin() {
  std::array<char, 8193> text{};  // MPICH's limit, which is the larger
  int length = 0;
  void* const ask = find_elsewhere("PMPI_Get_library_version");
  if (ask != nullptr) reinterpret_cast<int (*)(char*, int*)>(ask)(text.data(), &length);
  const std::string version = text.data();
  const char* const plugin = version.starts_with("Open MPI") ? "weir-openmpi.so"
                             : version.starts_with("MPICH")  ? "weir-mpich.so"
                                                             : nullptr;
  std::string problem = "Weir knows only the ABIs of Open MPI and MPICH";
  if (plugin != nullptr && !has_standard_abi()) {
    // The plugin finds the library's symbols in the global scope.
    ::dlopen(object_of(ask).dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
    if (void* const loaded = ::dlopen(plugin, RTLD_LAZY)) return loaded;
    problem = ::dlerror() + std::string("; build Weir with that library's headers installed");
  }
  print_line("every call goes to the MPI library, '" +
             version.substr(0, version.find_first_of(",\n")) + "': " + problem);
  return nullptr;
}

Function find(const std::string& name) {
  static void* const plugin = load_plugin();
  void* function = plugin != nullptr ? ::dlsym(plugin, ("weir_" + name).c_str()) : nullptr;
  if (function == nullptr) function = find_elsewhere(name.c_str());
  if (function != nullptr) return reinterpret_cast<Function>(function);
  print_line("the program calls " + name + ", which its MPI library lacks");
  std::abort();
}

}  // namespace
}  // namespace weir::mpi

using weir::mpi::Word;

#define WEIR_REPLACE(name)                                                              \
  extern "C" int name(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h) { \
    static const auto function = weir::mpi::find(#name);                                \
    return function(a, b, c, d, e, f, g, h);                                            \
  }

// The Fortran names are gfortran's, for mpif.h and `use mpi`, and then for `use mpi_f08`.
#define WEIR_REPLACE_IN_BOTH(name, lower_case) \
  WEIR_REPLACE(MPI_##name)                     \
  WEIR_REPLACE(mpi_##lower_case##_)            \
  WEIR_REPLACE(mpi_##lower_case##_f08_)

// MPI 4 adds a form with large counts.
#define WEIR_REPLACE_COLLECTIVE(name, lower_case) \
  WEIR_REPLACE_IN_BOTH(name, lower_case)          \
  WEIR_REPLACE(MPI_##name##_c)

WEIR_REPLACE_IN_BOTH(Init, init)
WEIR_REPLACE_IN_BOTH(Init_thread, init_thread)
WEIR_REPLACE_IN_BOTH(Finalize, finalize)
WEIR_REPLACE_IN_BOTH(Comm_dup, comm_dup)
WEIR_REPLACE_IN_BOTH(Comm_split, comm_split)
WEIR_REPLACE_COLLECTIVE(Allreduce, allreduce)
WEIR_REPLACE_COLLECTIVE(Iallreduce, iallreduce)
WEIR_REPLACE_COLLECTIVE(Reduce, reduce)
WEIR_REPLACE_COLLECTIVE(Reduce_scatter, reduce_scatter)
WEIR_REPLACE_COLLECTIVE(Reduce_scatter_block, reduce_scatter_block)
WEIR_REPLACE_COLLECTIVE(Bcast, bcast)
WEIR_REPLACE_COLLECTIVE(Allgather, allgather)
