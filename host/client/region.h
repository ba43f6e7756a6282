// One memfd of the shared heap, guarded by the heap's lock.
//
// A forked child would share these pages with its parent. So the parent copies them just before the
// fork, and the child maps that copy in their place.
#pragma once

#include <memory>

#include "common/os/shared_memory.h"
#include "host/client/free_list.h"
#include "host/shm/messages.h"

namespace weir {

class Region {
 public:
  Region(RegionId id, size_t bytes);

  RegionId id() const { return id_; }
  int fd() const { return memory_.get(); }
  Bytes bytes() const { return mapping_.bytes(); }
  // True in a forked child, where the region has become private memory.
  bool is_inherited() const { return !memory_; }

  // A retired region takes no more allocations, and is destroyed with its last one.
  bool is_retired() const { return is_retired_; }

  // Returns zeroed bytes, or an empty span if there is no room.
  Bytes take(size_t size, size_t alignment);
  void give_back(Bytes range);

  // Gives this process pages of its own at these addresses, with the same contents. Whoever else
  // has mapped the memfd keeps the old ones, so the range must never be given back.
  void make_private(Bytes range);

  void copy_for_child();
  void adopt_copy();
  // The parent keeps its copy while it may fork again, so that those children share their pages.
  void drop_copy() { copy_.reset(); }

 private:
  struct Unmap {
    size_t size;
    void operator()(uint8_t* address) const;
  };

  size_t offset_of(Bytes range) const { return static_cast<size_t>(range.data() - bytes().data()); }

  RegionId id_;
  Descriptor memory_;
  Mapping mapping_;
  FreeList free_;
  std::unique_ptr<uint8_t, Unmap> copy_;
  bool is_retired_ = false;
};

size_t page_bytes();

// Frees the pages of a range that was revoked or inherited.
void discard_private_pages(Bytes range);

}  // namespace weir
