// Read-only access to a machine's files, live or in a saved copy. Paths are given as that machine
// has them, like "/sys/class/net".
#pragma once

#include "common/os/files.h"
#include "tools/weir/doctor/parse.h"

namespace weir::doctor {

class Root {
 public:
  // Throws an Error unless it is a folder.
  explicit Root(Path folder);

  bool is_live() const { return is_live_; }
  Path locate(const Path& path) const { return folder_ / path.relative_path(); }
  bool has(const Path& path) const;

  // Without the last newline.
  Reading<std::string> text(const Path& path) const;

  // The entries' names, sorted.
  Reading<Strings> list(const Path& folder) const;
  // Like `list`, but a missing folder counts as empty.
  Strings names(const Path& folder) const { return list(folder).value.value_or(Strings{}); }

  // The last part of a link's target; empty if there is no link.
  std::string link_name(const Path& path) const;

  template <class Parse>
  auto read(const Path& path, Parse parse) const {
    using Result = Reading<typename decltype(parse(std::string()))::value_type>;
    const Reading<std::string> content = text(path);
    if (!content) return Result::unknown(content.problem);
    if (auto value = parse(*content)) return Result{std::move(value)};
    return Result::unknown(unexpected(path, *content));
  }

 private:
  std::string unexpected(const Path& path, std::string_view content) const;

  Path folder_;
  bool is_live_ = false;
};

}  // namespace weir::doctor
