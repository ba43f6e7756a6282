// Puts a scenario's nodes, ranks and checkers together, and runs them.
#include <algorithm>
#include <memory>

#include "common/base/error.h"
#include "switch/core/switch_core.h"
#include "tools/sim/application.h"
#include "tools/sim/background.h"
#include "tools/sim/meddler.h"
#include "tools/sim/overlap.h"
#include "tools/sim/recorder.h"
#include "tools/sim/seal_checker.h"
#include "tools/sim/serial_crew.h"
#include "tools/sim/slow_planner.h"

namespace weir::sim {
namespace {

// Long enough for silent ranks to be given up, and for ended jobs to be forgotten.
constexpr Duration kSettlingTime = std::chrono::seconds(20);
constexpr uint64_t kEventsPerReport = 4096;

struct Machine {
  std::string name;
  std::unique_ptr<Node> node;
  Meddler meddler;
  std::unique_ptr<Fabric> believed;  // by a node that was started with another file
  std::unique_ptr<SerialCrew> crew;  // if it has several cores
  std::unique_ptr<SwitchCore> switch_core;
  std::unique_ptr<HostCore> host_core;
  std::vector<Application*> applications;
  bool had_queued_frames = false;  // when its core last began to transmit
  std::unique_ptr<Background> background;
  std::unique_ptr<Recorder> recorder;
  std::unique_ptr<SlowPlanner> planner;

  Core& drive(NodeCore& core) const {
    if (!crew) return core;
    crew->set_node(core);
    return *crew;
  }
  const Pool& pool() const { return switch_core ? switch_core->pool() : host_core->pool(); }
  size_t buffers_held() const {
    return node->buffers().in_use() - (crew ? crew->passed_frames() : 0) -
           (host_core ? host_core->looped_frames() : switch_core->buffered_frames());
  }
};

class Simulation {
 public:
  Simulation(const Scenario& scenario, const Progress& progress)
      : scenario_(scenario),
        progress_(progress),
        fabric_(scenario.fabric),
        topology_(fabric_),
        seeds_(fabric_.seed),
        link_ends_(fabric_.links.size()) {
    if (fabric_.has_keys()) seals_.emplace(fabric_);
    if (scenario.records) outcome_.timeline.links.resize(fabric_.links.size());
    for (const Flow& flow : scenario.flows) {
      flows_.push_back(
          {flow, static_cast<uint16_t>(flows_.size()), flow.stop ? Time(*flow.stop) : kNever});
    }
    for (const std::string& name : fabric_.node_names()) add_machine(name);
    for (const JobScript& job : scenario.jobs) add_job(job);
    schedule_all(scenario.outages, &Outage::from);
    schedule_all(scenario.link_faults, &LinkFault::start);
    if (!topology_.graph().is_routed()) return;
    // Hellos start with nothing to wake their senders.
    for (auto& [name, machine] : machines_) {
      events_.at(Time(), [node = machine.node.get()] { node->run(); });
    }
  }

  Outcome run() {
    while (unfinished_ > 0 && step(Time(scenario_.patience))) {
    }
    if (unfinished_ > 0) throw Error("no hangs: {} ranks have not ended", unfinished_);
    const Time end = finish_flows();
    for (auto& [name, machine] : machines_) {
      if (const auto recorder = std::move(machine.recorder)) recorder->finish(end);
    }
    outcome_.duration = end.time_since_epoch();
    for (const Time limit = end + kSettlingTime; events_.step(limit);) {
    }
    for (auto& [name, machine] : machines_) {
      check_drained(name, machine.node->buffers(), machine.node->counters());
      if (machine.switch_core) check_drained(machine.pool(), machine.switch_core->jobs());
      if (machine.host_core) check_drained(machine.pool(), machine.host_core->jobs());
      if (machine.host_core && machine.host_core->member_count() > 0) {
        throw Error("all comes back: {} keeps a member", name);
      }
      outcome_.counters[name] = machine.node->counters();
    }
    for (const auto& job : applications_) {
      auto& ranks = outcome_.jobs.emplace_back();
      for (const Application& application : job) ranks.push_back(application.outcome());
    }
    for (const FlowState& state : flows_) outcome_.flows.push_back(state.outcome);
    outcome_.overlap = overlap_.overlap();
    return std::move(outcome_);
  }

 private:
  struct LinkEnd {
    Machine* machine = nullptr;
    PortId port{};
  };

  bool step(Time limit) {
    if (progress_ && ++steps_ % kEventsPerReport == 0) {
      uint64_t calls = 0;
      for (const auto& job : applications_) {
        for (const Application& rank : job) calls += rank.outcome().completions.size();
      }
      progress_(events_.now().time_since_epoch(), calls);
    }
    return events_.step(limit);
  }

  // Flows with no stop of their own end with the ranks. Returns when the last of all ended.
  Time finish_flows() {
    Time end = events_.now();
    for (FlowState& state : flows_) {
      if (state.end == kNever) state.end = events_.now();
      state.outcome.lasted = std::max(state.end - Time(state.flow.start), Duration::zero());
      end = std::max(end, state.end);
    }
    while (step(end)) {
    }
    for (FlowState& state : flows_) state.outcome.wire_bytes.finish(end);
    return end;
  }

  void add_machine(const std::string& name) {
    Machine& machine =
        machines_.emplace(name, Machine{name, nullptr, {scenario_.meddling, seeds_.next()}})
            .first->second;
    machine.node = std::make_unique<Node>(fabric_, name, events_, hooks_for(machine));
    if (scenario_.records)
      machine.recorder = std::make_unique<Recorder>(fabric_, name, outcome_.timeline);
    uint16_t port = 0;
    for (const auto [link, side] : fabric_.attachments(name))
      link_ends_[link][side] = {&machine, PortId{port++}};
    boot(machine);
  }

  Node::Hooks hooks_for(Machine& machine) {
    return {.on_send = [&](Attachment from, Frame frame,
                           Time arrival) { carry(machine, from, std::move(frame), arrival); },
            .on_receive = [&](PortId port, ConstBytes frame) { meddle(machine, port, frame); },
            .serve = [&] { return serve(machine); },
            .after_event = [&] { observe(machine); }};
  }

  void observe(Machine& machine) {
    const Counters& counters = machine.node->counters();
    // An agent may keep a result both in the clear and sealed.
    const size_t copies = machine.host_core && seals_ ? 2 : 1;
    check_pool(machine.pool(), machine.buffers_held() / copies, counters);
    if (!machine.recorder) return;
    machine.recorder->note_state(counters, machine.pool(), machine.switch_core.get(),
                                 events_.now());
  }

  const Fabric& fabric_of(Machine& machine) {
    const auto mtu = scenario_.host_mtus.find(machine.name);
    const auto tenants = scenario_.own_tenants.find(machine.name);
    if (mtu == scenario_.host_mtus.end() && tenants == scenario_.own_tenants.end()) return fabric_;
    machine.believed = std::make_unique<Fabric>(fabric_);
    if (mtu != scenario_.host_mtus.end()) machine.believed->mtu = mtu->second;
    if (tenants != scenario_.own_tenants.end()) machine.believed->tenants = tenants->second;
    return *machine.believed;
  }

  void boot(Machine& machine) {
    const Fabric& believed = fabric_of(machine);
    Secrets secrets = made_up_secrets(believed, derive_seed(fabric_.seed, ++boots_));
    if (scenario_.missing_keys.contains(machine.name))
      secrets.keys.erase(scenario_.missing_keys.at(machine.name));
    // A controller that restarts may use an epoch again.
    if (fabric_.switches.empty() || fabric_.find_switch(machine.name) != nullptr)
      results_.forget_sent();
    const Switch* const self = fabric_.find_switch(machine.name);
    const uint8_t cores = self != nullptr ? self->cores : fabric_.find_host(machine.name)->cores;
    if (cores > 1) machine.crew = std::make_unique<SerialCrew>(cores, *machine.node);
    if (self != nullptr) {
      machine.planner =
          std::make_unique<SlowPlanner>(fabric_, scenario_.planning_time, events_, *machine.node);
      machine.switch_core =
          std::make_unique<SwitchCore>(believed, topology_, *self, *machine.node,
                                       machine.planner.get(), secrets, machine.crew.get());
      machine.node->set_core(&machine.drive(*machine.switch_core));
      return;
    }
    machine.host_core =
        std::make_unique<HostCore>(believed, topology_, *believed.find_host(machine.name),
                                   seeds_.next(), *machine.node, secrets, machine.crew.get());
    Core& agent = machine.drive(*machine.host_core);
    machine.node->set_core(&agent);
    const auto ends_here = [&](const Flow& flow) {
      return flow.from == machine.name || flow.to == machine.name;
    };
    if (std::ranges::none_of(scenario_.flows, ends_here)) return;
    machine.background =
        std::make_unique<Background>(fabric_, *fabric_.find_host(machine.name), flows_,
                                     *machine.host_core, agent, *machine.node);
    machine.node->set_core(machine.background.get());
    events_.at(events_.now(), [&machine] { machine.node->run(); });
  }

  void add_job(const JobScript& job) {
    const uint64_t seed = derive_seed(0, applications_.size());
    auto& ranks = applications_.emplace_back();
    for (const RankScript& script : job.ranks) {
      Machine& machine = machines_.at(script.host);
      const auto wake = [this, &machine](Time time) {
        events_.at(time, [&machine] { machine.node->run(); });
      };
      machine.applications.push_back(
          &ranks.emplace_back(job, static_cast<Rank>(ranks.size()), seed, results_, wake));
      ++unfinished_;
    }
  }

  // The earliest first, so that a fault may start just as another stops.
  template <class Fault>
  void schedule_all(const std::vector<Fault>& faults, Duration Fault::* start) {
    std::multimap<Duration, const Fault*> by_start;
    for (const Fault& fault : faults) by_start.emplace(fault.*start, &fault);
    for (const auto& [time, fault] : by_start) schedule(*fault);
  }

  void schedule(const Outage& outage) {
    Machine& machine = machines_.at(outage.node);
    events_.at(Time(outage.from), [this, &machine, restart = outage.restart] {
      machine.node->set_core(nullptr);
      machine.background.reset();
      machine.switch_core.reset();
      machine.host_core.reset();
      machine.crew.reset();
      if (machine.recorder) machine.recorder->note_death(events_.now());
      for_each_rank(machine, [&](Application& rank) {
        if (!restart || rank.start() < *restart) rank.lose_agent(events_.now());
      });
    });
    if (outage.restart)
      events_.at(Time(*outage.restart), [this, &machine] {
        boot(machine);
        machine.node->run();
      });
  }

  void schedule(const LinkFault& fault) {
    const auto set_at = [&](Duration time, const Faults& faults, bool is_down) {
      events_.at(Time(time), [ends = link_ends_[fault.link], faults, is_down] {
        for (const LinkEnd end : ends) end.machine->node->set_link(end.port, faults, is_down);
      });
    };
    const Faults& usual = fabric_.links[fault.link].model.faults;
    Faults worse = usual;
    worse.loss = fault.loss;
    worse.burst = fault.burst;
    set_at(fault.start, worse, fault.is_down);
    if (fault.stop) set_at(*fault.stop, usual, false);
  }

  template <class Action>
  void for_each_rank(Machine& machine, Action action) {
    unfinished_ -= std::erase_if(machine.applications, [&](Application* application) {
      action(*application);
      return application->outcome().ended.has_value();
    });
  }

  bool serve(Machine& machine) {
    machine.had_queued_frames = machine.switch_core && machine.switch_core->buffered_frames() > 0;
    bool acted = false;
    for_each_rank(machine, [&](Application& rank) {
      acted |= rank.serve(*machine.host_core, events_.now());
    });
    if (machine.host_core) overlap_.observe(applications_, events_.now());
    return acted;
  }

  void carry(const Machine& sender, Attachment from, Frame frame, Time arrival) {
    const int64_t stamp = arrival.time_since_epoch().count();
    outcome_.trace_hash = extend_crc(outcome_.trace_hash ^ static_cast<uint32_t>(stamp),
                                     ConstBytes(frame).first(frame.size() - kIcrcBytes));
    if (auto sent = is_own(sender, frame) ? read_frame(frame) : std::nullopt)
      check_sent(sender, *sent);
    if (sender.recorder) sender.recorder->note_sent(from, frame.size(), arrival, events_.now());
    if (frame.size() > scenario_.longest_frame) return;
    const LinkEnd to = link_ends_[from.link][1 - from.side];
    events_.at(arrival,
               [to, frame = std::move(frame)] { to.machine->node->arrive(to.port, frame); });
  }

  void check_sent(const Machine& sender, WeirFrame& sent) {
    if (seals_ && !scenario_.own_tenants.contains(sender.name)) seals_->check_sent(sent);
    results_.check_sent(sent);
    // A frame that has waited in a queue tells of an earlier state of the pool. Below a root,
    // slots are free before the stable mark passes them.
    const bool is_root =
        sender.host_core ? !sender.host_core->has_stages() : fabric_.switches.size() == 1;
    if (is_root && !sender.had_queued_frames) check_credit(sender.pool(), sent.header);
  }

  // A switch only forwards the frames that do not have its address, at this offset.
  bool has_address_of(const Machine& machine, ConstBytes frame, size_t offset) const {
    const Switch* const node = fabric_.find_switch(machine.name);
    return node == nullptr || load<Mac>(&frame[offset]) == node->address.mac;
  }
  bool is_own(const Machine& sender, ConstBytes frame) const {
    return has_address_of(sender, frame, sizeof(Mac));
  }

  void meddle(Machine& machine, PortId port, ConstBytes frame) {
    if (!has_address_of(machine, frame, 0)) return;
    const auto intruder = machine.meddler.intruder_for(frame);
    if (!intruder) return;
    const auto read = read_frame(*intruder);
    // The answer to a greeting, or a refusal, may wait in a queue and so take a buffer.
    const bool may_be_answered = read && (read->header.kind >= Kind::kControl ||
                                          read->header.sealing == Sealing::kHandshake);
    const uint64_t before = fingerprint(machine);
    machine.node->inject(port, *intruder);
    if (!may_be_answered) check_unchanged(machine.name, before, fingerprint(machine));
    ++outcome_.intrusions;
  }

  static uint64_t fingerprint(const Machine& machine) {
    uint64_t sum =
        machine.node->buffers().fingerprint() + machine.node->counters().chunks_aggregated;
    for (const Application* application : machine.applications) sum += application->fingerprint();
    return sum;
  }

  const Scenario& scenario_;
  const Progress& progress_;
  const Fabric& fabric_;
  Topology topology_;
  Random seeds_;
  Events events_;
  ResultChecker results_;
  std::optional<SealChecker> seals_;
  std::deque<std::deque<Application>> applications_;
  OverlapWatch overlap_;
  std::deque<FlowState> flows_;
  std::map<std::string, Machine> machines_;
  std::vector<std::array<LinkEnd, 2>> link_ends_;
  size_t unfinished_ = 0;
  uint64_t steps_ = 0;
  uint64_t boots_ = 0;
  Outcome outcome_;
};

}  // namespace

Outcome simulate(const Scenario& scenario, const Progress& progress) {
  return Simulation(scenario, progress).run();
}

}  // namespace weir::sim
