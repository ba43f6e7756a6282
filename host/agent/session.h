// One client's connection: carries its requests to its member in the core, and progress back.
// The packet thread owns it. A bad request ends this session and its job, and nothing else.
#pragma once

#include <map>
#include <optional>

#include "common/os/unix_socket.h"
#include "host/agent/access.h"
#include "host/agent/regions.h"
#include "host/datapath/host_engine.h"

namespace weir {

class Session {
 public:
  // Who the client is, and what it has taken of its user's allowance by connecting.
  struct Caller {
    Credentials credentials;
    UserLimits& limits;
    Charge charge;
  };

  Session(Socket socket, Caller caller, const Access& access, HostEngine& core)
      : socket_(std::move(socket)),
        caller_(std::move(caller)),
        access_(access),
        core_(core),
        regions_(caller_.limits.allowance) {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // Takes at most so many requests, and returns whether more may be waiting.
  bool read_socket(unsigned most_requests, Time now);

  // Returns whether there was work.
  bool poll(Time now);
  void set_asleep(bool asleep);

  int fd() const { return socket_.fd(); }
  bool has_ended() const { return has_ended_; }

  // Null before the client has said hello, and after the end.
  const Member* member() const { return member_; }

 private:
  struct Link {
    explicit Link(Hold memory);

    Hold mapping;
    AgentEnd channel;
  };

  void take(Received message, Time now);
  void handle(const Received& message, Time now);
  void greet(const Received& message, Time now);
  bool take_submissions(AgentEnd& channel, Time now);
  bool take_transfers(AgentEnd& channel, Time now);
  bool catch_up_on(std::initializer_list<Place> places, Time now);
  bool stream(AgentEnd& channel);
  bool report(AgentEnd& channel);
  void refuse(const Error& error);
  void end(Departure departure);

  Socket socket_;
  Caller caller_;
  const Access& access_;
  HostEngine& core_;
  Received refused_;            // kept for its descriptors
  unsigned requests_left_ = 0;  // that this poll may read
  std::optional<Link> link_;
  Regions regions_;
  Member* member_ = nullptr;
  FixedQueue<HeldCollective> open_{kMaxOpenCollectives};
  std::map<TransferId, Hold> transfers_;
  std::map<TransferId, uint64_t> streams_;  // with the bytes that each is allowed
  uint64_t completed_ = 0;
  uint64_t staged_ = 0;
  Time next_beat_{};
  bool has_ended_ = false;
};

}  // namespace weir
