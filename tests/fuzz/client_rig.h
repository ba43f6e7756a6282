// An agent's sessions on real sockets and shared memory, in one thread, with one HostEngine.
#pragma once

#include <sys/socket.h>

#include <list>

#include "host/agent/session.h"
#include "tests/unit/fake_ports.h"

namespace weir::fuzz {

class ClientRig {  // NOLINT(*.Padding): there is only one
 public:
  struct Client {
    explicit Client(Socket own_end) : socket(std::move(own_end)) {}

    ChannelLayout& layout() const {
      return *reinterpret_cast<ChannelLayout*>(mapping.bytes().data());
    }
    void send(const auto& message, const Descriptor& attachment = {}) const {
      socket.send(bytes_of(message), {}, attachment.get());
    }
    // The text that the agent sent before it closed the socket, if any.
    std::string refusal() const { return socket.receive().value_or(Received{}).bytes; }

    Socket socket;
    Descriptor memory = create_shared_memory("channel", sizeof(ChannelLayout));
    Mapping mapping{memory};
    ClientEnd channel{layout()};
  };

  static Hello hello_for(std::string_view job, uint32_t rank = 0, uint32_t ranks = 1) {
    Hello hello{.rank = rank, .ranks = ranks, .timeout_ns = 1'000'000'000'000};
    job.copy(hello.job.data(), job.size());
    kDefaultTenant.copy(hello.tenant.data(), kDefaultTenant.size());
    return hello;
  }

  Client& connect(uid_t user = 0) {
    std::array<int, 2> ends{};
    check(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends.data()) == 0,
          "there are sockets");
    sessions_.emplace_back(Socket(Descriptor(ends[0])), Session::Caller{{user}, limits_, {}},
                           access_, engine_);
    return clients_.emplace_back(Socket(Descriptor(ends[1])));
  }

  void run(unsigned turns) {
    for (; turns > 0; --turns) {
      now_ += std::chrono::microseconds(100);
      sessions_.remove_if([&](Session& session) {
        session.read_socket(16, now_);
        session.poll(now_);
        return session.has_ended();
      });
      engine_.transmit(now_);
    }
  }

  // For a client that has said hello for a job of one rank. Throws an Error unless it is served.
  void require_service(Client& client) {
    constexpr size_t kBytes = 1500;
    const Descriptor memory = create_shared_memory("buffer", 2 * kBytes);
    const Mapping buffer(memory);
    for (size_t i = 0; i < kBytes; ++i) buffer.bytes()[i] = static_cast<uint8_t>(i % 251);
    client.send(Request{.type = RequestType::kMap, .region = RegionId{1}}, memory);
    client.channel.submit(
        {{.count = kBytes}, 1'000'000'000'000, {RegionId{1}, 0}, {RegionId{1}, kBytes}});
    for (unsigned turn = 0; turn < 200 && client.channel.completed() == 0; ++turn) run(1);
    if (client.channel.completed() != 1 ||
        !std::ranges::equal(buffer.bytes().first(kBytes), buffer.bytes().last(kBytes))) {
      throw Error("a client that kept the rules was not served: {}", client.refusal());
    }
  }

 private:
  static Fabric lone_host() {
    Fabric fabric{.mtu = 1500};
    fabric.add_host("h0");
    return fabric;
  }

  Fabric fabric_ = lone_host();
  FakePorts ports_{0};
  HostEngine engine_{fabric_, fabric_.hosts[0], 1, ports_};
  Access access_{fabric_, {}};
  UserLimits limits_{nullptr};
  std::list<Client> clients_;
  std::list<Session> sessions_;
  Time now_{};
};

}  // namespace weir::fuzz
