// Small files, read and written whole, and the environment.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "common/os/descriptor.h"

namespace weir {

using Path = std::filesystem::path;

std::string read_file(const Path& path);
void write_file(const Path& path, std::string_view content);

// Creates the file if need be, and empties it unless told to append.
Descriptor open_for_writing(const Path& path, bool append = false);

// For a file that will hold tensors. A new one is its owner's alone, and nothing is emptied.
Descriptor open_private_file(const Path& path, bool is_readable = false);
// Closes a regular file to all but its owner. Throws an Error if it stays open to others.
void make_private(const Descriptor& file);

// False, with errno set, if not all of it could be written.
bool write_all(const Descriptor& file, std::string_view content);

// An empty variable counts as unset.
std::optional<std::string> environment(const char* name);

}  // namespace weir
