#include "common/daemon/key_files.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "common/os/file_error.h"

namespace weir {
namespace {

void fill_randomly(Bytes bytes) {
  if (::getentropy(bytes.data(), bytes.size()) != 0)
    throw_system_error("cannot get random numbers");
}

// Checks the open descriptor, so that the file cannot be swapped between the check and the read.
void check_private(const Descriptor& file, const Path& path) {
  struct stat status{};
  if (::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode))
    throw Error("it is not a plain file");
  if ((status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    throw Error("others can read or change it (mode {:03o}); run: chmod 600 {}",
                status.st_mode & 0777, path.string());
  }
}

}  // namespace

Key fresh_key() {
  Key key;
  fill_randomly(key.bytes);
  return key;
}

void write_key_file(const Path& path, const Key& key) {
  const Descriptor file(
      ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!file && errno == EEXIST)
    throw Error("{} exists, and a key that is replaced is lost; choose another name, or remove it",
                path.string());
  if (file && write_all(file, format_key(key)) && ::fsync(file.get()) == 0) return;
  const int cause = errno;
  if (file) ::unlink(path.c_str());
  throw_file_error("write", path, cause);
}

Key read_key_file(const Path& path) {
  try {
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (!file && errno == ENOENT && !has_tilde(path))
      throw Error("there is no such file; copy it here, or make it with `weir keygen`");
    if (!file) throw_file_error("open", path);
    check_private(file, path);
    std::array<char, 1024> text{};
    const ssize_t size = ::read(file.get(), text.data(), text.size());
    if (size < 0) throw_system_error("it cannot be read");
    return parse_key({text.data(), static_cast<size_t>(size)});
  } catch (const Error& error) {
    throw Error("the key file {} is refused: {}", path.string(), error.what());
  }
}

Path key_path(const Tenant& tenant, const Path& fabric_file) {
  return std::filesystem::absolute(fabric_file.parent_path() / tenant.key_file);
}

Secrets load_secrets(const Fabric& fabric, const Path& fabric_file, RequiredKeys needs) {
  Secrets secrets;
  fill_randomly(secrets.entropy);
  if (!fabric.has_keys() && fabric.names_cipher) {
    throw Error(
        "a cipher is chosen, but nothing would be encrypted; give each tenant a `key`, or add "
        "--encrypt to `weir run` or `weir up`");
  }
  if (!fabric.has_keys()) return secrets;
  for (const Tenant& tenant : fabric.tenants) {
    const Path path = key_path(tenant, fabric_file);
    const bool is_absent = ::access(path.c_str(), F_OK) != 0 && errno == ENOENT;
    if (needs == RequiredKeys::kAnyKeys && is_absent) continue;
    const Key key = read_key_file(path);
    for (const auto& [other, others_key] : secrets.keys) {
      if (key.bytes == others_key.bytes)
        throw Error(
            "the tenants '{}' and '{}' have the same key, so each could act as the other; make one "
            "for each with `weir keygen`",
            other, tenant.name);
    }
    secrets.keys.emplace(tenant.name, key);
  }
  return secrets;
}

}  // namespace weir
