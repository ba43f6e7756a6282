// The folder that holds a local fabric's sockets and files. It is locked while the fabric runs.
#pragma once

#include "common/fabric/fabric.h"
#include "common/os/fabric_dir.h"

namespace weir {

class Workspace {
 public:
  // An empty path asks for a temporary folder. Throws if another fabric is up in this one.
  Workspace(const Path& path, Fabric fabric);

  const FabricDir& dir() const { return dir_; }
  const Fabric& fabric() const { return fabric_; }

  void write_files() const;

  // Removes the fabric's files, and the folder too if the launcher made it and it is now empty.
  void clean_up() const;

 private:
  FabricDir dir_;
  Fabric fabric_;
  bool made_folder_ = true;
  Descriptor lock_;
};

}  // namespace weir
