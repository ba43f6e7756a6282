#include "tools/weir/doctor/root.h"

#include <algorithm>

namespace weir::doctor {

namespace fs = std::filesystem;

Root::Root(Path folder) : folder_(std::move(folder)) {
  std::error_code error;
  if (!fs::is_directory(folder_, error)) {
    throw Error("{} is not a folder; give --root one that holds a copy of sys and proc",
                folder_.string());
  }
  is_live_ = fs::equivalent(folder_, "/", error);
}

bool Root::has(const Path& path) const {
  std::error_code ignored;
  return fs::exists(locate(path), ignored);
}

Reading<std::string> Root::text(const Path& path) const {
  const Path file = locate(path);
  std::error_code ignored;
  // Opening a pipe would wait for a writer.
  if (fs::is_other(file, ignored)) return {{}, fmt::format("{} is not a file", file.string())};
  try {
    std::string content = read_file(file);
    if (content.ends_with('\n')) content.pop_back();
    return {std::move(content)};
  } catch (const Error& error) {
    return {{}, error.what()};
  }
}

Reading<Strings> Root::list(const Path& folder) const {
  Strings found;
  std::error_code error;
  for (fs::directory_iterator entry(locate(folder), error);
       !error && entry != fs::directory_iterator(); entry.increment(error)) {
    found.push_back(entry->path().filename());
  }
  if (error)
    return {{}, fmt::format("cannot list {}: {}", locate(folder).string(), error.message())};
  std::ranges::sort(found);
  return {std::move(found)};
}

std::string Root::link_name(const Path& path) const {
  std::error_code ignored;
  return fs::read_symlink(locate(path), ignored).filename();
}

std::string Root::unexpected(const Path& path, std::string_view content) const {
  constexpr size_t kShownBytes = 24;
  if (content.size() > kShownBytes)
    return fmt::format("{} is not in the expected form", locate(path).string());
  return fmt::format("{} holds '{}'", locate(path).string(), content);
}

}  // namespace weir::doctor
