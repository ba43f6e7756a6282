#include <sys/stat.h>

#include "common/daemon/key_files.h"
#include "tools/weir/run/commands.h"

namespace weir {

int generate_key(const Path& path) {
  if (!path.empty()) {
    write_key_file(path, fresh_key());
    return 0;
  }
  const auto output = Descriptor::from(::dup(STDOUT_FILENO), "cannot write the key");
  // A shell makes the file of `> FILE` readable by all.
  struct stat status{};
  if (::fstat(output.get(), &status) == 0 && S_ISREG(status.st_mode))
    ::fchmod(output.get(), S_IRUSR | S_IWUSR);
  if (!write_all(output, format_key(fresh_key()))) throw_system_error("cannot write the key");
  return 0;
}

}  // namespace weir
