// Which local users may act as which tenant, judged by a Unix socket's peer credentials.
#pragma once

#include <map>
#include <set>

#include "common/fabric/fabric.h"
#include "common/os/unix_socket.h"

namespace weir {

class Access {
 public:
  // Throws an Error for a user or group that this machine does not know.
  Access(const Fabric& fabric, const Path& fabric_file);

  // Without rules, only the file permissions of the agent's socket restrict access.
  bool has_rules() const { return has_rules_; }
  bool allows_any(const Credentials& peer) const;
  bool allows(const Credentials& peer, const std::string& tenant) const;

 private:
  struct Members {
    std::set<uid_t> users;
    std::set<gid_t> groups;

    bool include(const Credentials& peer) const;
  };

  bool is_privileged(const Credentials& peer) const;

  std::map<std::string, Members> tenants_;
  bool has_rules_ = false;
};

}  // namespace weir
