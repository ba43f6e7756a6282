// Clients that break the rules, beside one that keeps them.
#include <fcntl.h>
#include <sys/mman.h>

#include <catch2/catch.hpp>

#include "tests/fuzz/client_rig.h"

namespace weir::fuzz {
namespace {

using Catch::Contains;
using Client = ClientRig::Client;

Client& joined(ClientRig& rig, std::string_view job) {
  Client& client = rig.connect();
  client.send(ClientRig::hello_for(job), client.memory);
  rig.run(20);
  REQUIRE(client.channel.has_started());
  return client;
}

Request map_request(uint64_t region) {
  return {.type = RequestType::kMap, .region = RegionId{region}};
}

}  // namespace

TEST_CASE("a client that breaks the rules is told why, and harms no other") {
  ClientRig rig;
  Client& good = joined(rig, "good");
  Client& bad = joined(rig, "bad");
  std::string reason;
  SECTION("memory that could shrink") {
    bad.send(map_request(1), Descriptor(::memfd_create("loose", 0)));
    reason = "sealed against shrinking";
  }
  SECTION("memory that could grow, or has pages past its end") {
    const Descriptor memory(::memfd_create("odd", MFD_ALLOW_SEALING));
    const bool may_grow = GENERATE(true, false);
    REQUIRE(::ftruncate(memory.get(), 4096) == 0);
    REQUIRE(::fallocate(memory.get(), FALLOC_FL_KEEP_SIZE, 0, 3 << 20) == 0);
    REQUIRE(::fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK | (may_grow ? 0 : F_SEAL_GROW)) == 0);
    bad.send(map_request(1), memory);
    reason = may_grow ? "and growing" : "past its end";
  }
  SECTION("a descriptor that is no memory") {
    bad.send(map_request(1), Descriptor(::open("/dev/null", O_RDWR)));
    reason = "must be an ordinary memfd";
  }
  SECTION("a descriptor that was not asked for") {
    bad.send(Request{.type = RequestType::kWake}, bad.memory);
    reason = "a descriptor too many";
  }
  SECTION("too much memory") {
    bad.send(map_request(1), create_shared_memory("sparse", kMaxForClient.bytes));
    reason = "a communicator may share at most 1024 GiB";
  }
  SECTION("too many regions") {
    const Descriptor page = create_shared_memory("page", 4096);
    for (uint64_t region = 1; region <= kMaxForClient.regions; ++region) {
      bad.send(map_request(region), page);
      if (region % 8 == 0) rig.run(1);
    }
    reason = "at most 4096 regions";
  }
  SECTION("a buffer past the end of its region") {
    bad.send(map_request(1), create_shared_memory("page", 4096));
    bad.channel.submit({{.count = 2}, 1, {RegionId{1}, UINT64_MAX}, {RegionId{1}, 0}});
    reason = "outside the memory";
  }
  SECTION("scribbles on its rings") {
    std::ranges::fill(bad.mapping.bytes(), 0x5a);
    reason = "invalid";
  }
  rig.run(5);
  CHECK_THAT(bad.refusal(), Contains(reason));
  CHECK_NOTHROW(rig.require_service(good));
}

TEST_CASE("a client of another version is told both, however long its requests are") {
  ClientRig rig;
  Client& good = joined(rig, "good");
  Client& other = rig.connect();
  const uint32_t version = GENERATE(kChannelVersion - 1, kChannelVersion + 1);
  SECTION("shorter") { other.send(version); }
  SECTION("longer") { other.send(std::array<uint32_t, 200>{version}, other.memory); }
  rig.run(5);
  CHECK(other.refusal() ==
        fmt::format("libweir speaks version {} and weir-agent version {} of their shared memory; "
                    "use both from one release (the agent is from Weir {})",
                    version, kChannelVersion, WEIR_VERSION));
  CHECK_NOTHROW(rig.require_service(good));
}

TEST_CASE("only a rank of the same job and user may borrow a rank's shared heap") {
  ClientRig rig;
  const uid_t user = GENERATE(0U, 70001U);
  Client& lender = rig.connect();
  Client& borrower = rig.connect(user);
  Client& stranger = joined(rig, "other");
  lender.send(ClientRig::hello_for("job", 0, 2), lender.memory);
  borrower.send(ClientRig::hello_for("job", 1, 2), borrower.memory);
  rig.run(20);
  REQUIRE(borrower.socket.receive().value().attachment);
  CHECK(borrower.channel.host_setup().may_lend == (user == 0));

  lender.send(map_request(1), create_shared_memory("heap", 4096));
  for (const Client* const client : {&borrower, &stranger})
    client->send(BorrowRequest{{.type = RequestType::kBorrow, .region = RegionId{1}}, 0});
  rig.run(5);
  CHECK(static_cast<bool>(borrower.socket.receive().value().attachment) == (user == 0));
  CHECK_THAT(stranger.refusal(), Contains("only ranks of one job, host and user"));
}

TEST_CASE("ranks that scribble on their segment harm no other job") {
  ClientRig rig;
  Client& good = joined(rig, "good");
  const std::array bad{&rig.connect(), &rig.connect()};
  for (uint32_t rank = 0; rank < bad.size(); ++rank)
    bad[rank]->send(ClientRig::hello_for("bad", rank, 2), bad[rank]->memory);
  rig.run(20);
  const Mapping segment(bad[0]->socket.receive().value().attachment);
  Random random(GENERATE(1U, 2U, 3U));
  std::ranges::generate(segment.bytes(), [&] { return static_cast<uint8_t>(random.next()); });
  bad[1]->send(AlarmRequest{.collective = random.below(100), .kind = Alarm::kDispute});
  rig.run(5000);
  CHECK(bad[0]->channel.failure());
  CHECK_NOTHROW(rig.require_service(good));
}

TEST_CASE("a client cannot shrink what it has shared") {
  ClientRig rig;
  Client& client = joined(rig, "job");
  CHECK(::ftruncate(client.memory.get(), 0) != 0);
  CHECK_NOTHROW(rig.require_service(client));
}

TEST_CASE("an allowance counts against the wider one, and gets back what is let go") {
  Allowance agent({.clients = 3}, "one agent");
  Allowance first({.clients = 2}, "one user", &agent);
  Allowance second({.clients = 2}, "one user", &agent);
  Charge both = first.take({.clients = 2});
  CHECK_THROWS_WITH(first.take({.clients = 1}), Contains("one user may have at most 2"));
  const Charge third = second.take({.clients = 1});
  CHECK_THROWS_WITH(second.take({.clients = 1}), Contains("one agent may have at most 3"));
  both.reset();
  CHECK_NOTHROW(second.take({.clients = 1}));
}

TEST_CASE("users and groups decide who may act as a tenant") {
  Fabric fabric = star_fabric(1);
  fabric.tenants = {{.name = "a"}, {.name = "b"}};
  const Credentials stranger{70001, {70001}};
  CHECK(Access(fabric, {}).allows(stranger, "any"));
  fabric.tenants[0].users = {"70002"};
  fabric.tenants[1].groups = {"root", "70003"};
  const Access access(fabric, {});
  CHECK_FALSE(access.allows_any(stranger));
  CHECK(access.allows({70002, {}}, "a"));
  CHECK_FALSE(access.allows({70002, {}}, "b"));
  CHECK_FALSE(access.allows({70002, {}}, "unlisted"));
  CHECK(access.allows({70001, {5, 70003}}, "b"));
  CHECK(access.allows({::geteuid(), {}}, "a"));
  fabric.tenants[0].users = {"nobody at all"};
  CHECK_THROWS_WITH(Access(fabric, {}), Contains("does not know 'nobody at all'"));
}

}  // namespace weir::fuzz
