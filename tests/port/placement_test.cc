#include "common/dpdk/placement.h"

#include <numaif.h>

#include <catch2/catch.hpp>
#include <thread>

#include "common/os/numa.h"
#include "common/os/shared_memory.h"

namespace weir {

using Numbers = std::vector<unsigned>;

TEST_CASE("home is where most ports are") {
  CHECK_FALSE(home_of({}));
  CHECK(home_of(Numbers{1, 0}) == 1U);
  CHECK(home_of(Numbers{1, 0, 0}) == 0U);
}

TEST_CASE("cores prefer the port's node, within the CPU set") {
  CpuPlacement placement{.cores = 2, .allowed = {1, 2, 5, 6}, .home = 1, .at_home = {4, 5, 6, 7}};
  SECTION("if it has room") {
    CHECK(placement.cpus_of_core(1) == Numbers{5, 6});
    CHECK(placement.warning().empty());
  }
  SECTION("but not if they would share a CPU") {
    placement.cores = 3;
    CHECK(placement.cpus_of_core(0) == placement.allowed);
    CHECK_THAT(placement.warning(), Catch::Contains("too few CPUs on NUMA node 1"));
  }
  SECTION("and the user's choice stands") {
    placement.chosen = {5, 2};
    CHECK(placement.cpus_of_core(1) == Numbers{2});
    CHECK_THAT(placement.warning(),
               Catch::Contains("`cpu` 2 is not on NUMA node 1") && Catch::Contains("4, 5, 6, 7"));
  }
  SECTION("if there is a port") {
    placement = {.allowed = {1, 2}};
    CHECK(placement.cpus_of_core(0) == Numbers{1, 2});
    CHECK(placement.warning().empty());
  }
}

TEST_CASE("a device's node is read from sysfs") {
  const Path devices = std::filesystem::temp_directory_path() / fmt::format("weir-{}", ::getpid());
  for (const auto& [address, node] : {std::pair{"0000:3b:00.0", "1\n"}, {"0000:5e:00.0", "-1\n"}}) {
    std::filesystem::create_directories(devices / address);
    write_file(devices / address / "numa_node", node);
  }
  CHECK(numa_node_of_device("3B:00.0,rxq_cqe_comp_en=0", devices) == 1U);
  CHECK_FALSE(numa_node_of_device("0000:5e:00.0", devices));
  CHECK_FALSE(numa_node_of_device("0000:00:00.0", devices));
  std::filesystem::remove_all(devices);
}

TEST_CASE("a thread's preference reaches every mapping of the memory that it shares") {
  const Descriptor memory = create_shared_memory("test", kHugePageBytes);
  const Mapping agents(memory);
  const Mapping clients(memory);
  const auto policy_seen = [&] {
    int mode = -1;
    ::get_mempolicy(&mode, nullptr, 0, clients.bytes().data(), MPOL_F_ADDR);
    return mode;
  };
  if (policy_seen() != MPOL_DEFAULT) {
    WARN("SKIPPED: memory policies are forbidden or chosen here");
    return;
  }
  std::thread([&] {
    prefer_numa_node(0);
    share_numa_preference(agents.bytes());
  }).join();
  CHECK(policy_seen() == MPOL_PREFERRED);
  CHECK_FALSE(cpus_of_numa_node(0).empty());
}

}  // namespace weir
