// Reads a capture file sequentially, decompressing gzip if needed. Buffers little more than the
// last `peek`.
#pragma once

#include <zlib.h>

#include <memory>
#include <vector>

#include "common/base/bytes.h"
#include "common/os/files.h"

namespace weir {

class Input {
 public:
  // "-" is standard input. Throws an Error if it cannot be opened.
  explicit Input(const Path& path);

  // Returns fewer bytes only at the end. They are valid until the next call. Throws an Error if
  // reading fails.
  ConstBytes peek(size_t size);
  void skip(size_t size) {
    start_ += size;
    offset_ += size;
  }
  uint64_t offset() const { return offset_; }
  // Whether the end came in the middle of a gzip stream.
  bool is_cut_short() const { return is_cut_short_; }

 private:
  void fill(size_t size);

  std::string name_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
  std::vector<uint8_t> buffer_;
  size_t start_ = 0;
  size_t end_ = 0;
  uint64_t offset_ = 0;
  bool is_cut_short_ = false;
};

}  // namespace weir
