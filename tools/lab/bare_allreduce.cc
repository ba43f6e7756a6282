// bare-allreduce: the least that an all-reduce through a switch over virtio can cost. It makes all
// of Weir's passes over the bytes, with its kernels and on the same devices, and does nothing else:
// it has no transport, no credit and no application process. See docs/lab.md.
//
// It takes RANKS and one case of compare/timed_loop.h, and prints rank 0's times as that does.
#include <fmt/format.h>
#include <rte_eal.h>
#include <rte_ethdev.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <vector>

#include "common/base/copy.h"
#include "common/base/error.h"
#include "common/kernels/crc.h"
#include "common/kernels/reduce.h"
#include "common/os/clock.h"
#include "common/os/cpus.h"
#include "common/os/shared_memory.h"
#include "common/wire/engine.h"
#include "common/wire/header.h"

namespace weir {
namespace {

constexpr size_t kChunkBytes = kMaxPayloadBytes;
constexpr size_t kChunkFloats = kChunkBytes / sizeof(float);
constexpr size_t kCoveredBytes = kPlainHeadBytes + kChunkBytes;
constexpr uint16_t kFrameBytes = kCoveredBytes + kIcrcBytes;
constexpr uint16_t kWindow = 64;  // chunks in flight, and frames in a ring
// The switch takes a few frames from each port in turn, so that its sums stay in the cache.
constexpr uint16_t kSwitchBurst = 4;

void require(bool holds, const char* problem) {
  if (!holds) throw Error("{}", problem);
}

rte_mempool* start_dpdk(const std::vector<std::string>& devices, uint32_t mtu) {
  const std::vector<unsigned> cpus = allowed_cpus();
  std::vector<std::string> words{"bare-allreduce", "--no-huge",
                                 "-m128",          "--no-pci",
                                 "--no-shconf",    "--no-telemetry",
                                 "--log-level=1",  fmt::format("--lcores=0@{}", cpus.front())};
  for (const std::string& device : devices) words.push_back("--vdev=" + device);
  std::vector<char*> arguments;
  arguments.reserve(words.size());
  for (std::string& word : words) arguments.push_back(word.data());
  require(rte_eal_init(static_cast<int>(words.size()), arguments.data()) >= 0,
          "DPDK did not start");
  run_on(cpus);
  rte_mempool* const pool =
      rte_pktmbuf_pool_create("frames", 2047, 256, 0, kFrameBytes + 2 * RTE_PKTMBUF_HEADROOM, 0);
  const rte_eth_conf conf{.rxmode = {.mtu = mtu}};
  for (uint16_t port = 0; port < static_cast<uint16_t>(devices.size()); ++port) {
    require(pool != nullptr && rte_eth_dev_configure(port, 1, 1, &conf) == 0 &&
                rte_eth_rx_queue_setup(port, 0, kWindow, 0, nullptr, pool) == 0 &&
                rte_eth_tx_queue_setup(port, 0, kWindow, 0, nullptr) == 0 &&
                rte_eth_dev_start(port) == 0,
            "a port did not start");
  }
  return pool;
}

uint8_t* start_of(rte_mbuf* frame) { return rte_pktmbuf_mtod(frame, uint8_t*); }
uint8_t* payload_of(rte_mbuf* frame) { return start_of(frame) + kPlainHeadBytes; }
uint32_t crc_of(rte_mbuf* frame) { return extend_crc(0, {start_of(frame), kCoveredBytes}); }

// Checks the frame's CRC, and returns its chunk's number.
uint32_t checked_chunk_of(rte_mbuf* frame) {
  require(crc_of(frame) == load<uint32_t>(start_of(frame) + kCoveredBytes), "a CRC is wrong");
  return load<uint32_t>(start_of(frame) + kEthernetBytes);
}

void send_all(uint16_t port, std::span<rte_mbuf*> frames) {
  while (!frames.empty()) {
    frames = frames.subspan(
        rte_eth_tx_burst(port, 0, frames.data(), static_cast<uint16_t>(frames.size())));
    if (!frames.empty()) ::sched_yield();
  }
}

class BareSwitch {
 public:
  explicit BareSwitch(uint16_t ranks) : ranks_(ranks) {}

  void turn() {
    size_t received = 0;
    for (uint16_t port = 0; port < ranks_; ++port) {
      std::array<rte_mbuf*, kSwitchBurst> burst;
      const size_t count = rte_eth_rx_burst(port, 0, burst.data(), kSwitchBurst);
      for (rte_mbuf* const frame : std::span(burst).first(count)) add(frame);
      received += count;
    }
    for (uint16_t port = 0; port < ranks_; ++port) send_all(port, results_);
    results_.clear();
    if (received == 0) ::sched_yield();
  }

 private:
  struct Sum {
    rte_mbuf* frame = nullptr;
    uint16_t count = 0;
  };

  void add(rte_mbuf* frame) {
    Sum& sum = sums_[checked_chunk_of(frame) % sums_.size()];
    if (sum.count++ == 0) {
      sum.frame = frame;
    } else {
      kernels_.combine(payload_of(sum.frame), payload_of(frame), kChunkFloats);
      rte_pktmbuf_free(frame);
    }
    if (sum.count < ranks_) return;
    store(start_of(sum.frame) + kCoveredBytes, crc_of(sum.frame));
    rte_mbuf_refcnt_set(sum.frame, ranks_);
    results_.push_back(std::exchange(sum, {}).frame);
  }

  uint16_t ranks_;
  const Kernels& kernels_ = kernels_for(DataType::kFloat32, Op::kSum);
  std::array<Sum, kWindow> sums_;
  std::vector<rte_mbuf*> results_;
};

rte_mbuf* frame_for(rte_mempool* pool, ConstBytes tensor, uint32_t chunk) {
  rte_mbuf* const frame = rte_pktmbuf_alloc(pool);
  require(frame != nullptr, "the buffers have run out");
  std::memset(rte_pktmbuf_append(frame, kFrameBytes), 0xff, kPlainHeadBytes);
  store(start_of(frame) + kEthernetBytes, chunk);
  store(start_of(frame) + kCoveredBytes,
        extend_crc_copying(extend_crc(0, {start_of(frame), kPlainHeadBytes}),
                           tensor.subspan(chunk * kChunkBytes, kChunkBytes), payload_of(frame)));
  return frame;
}

void sum_in_place(rte_mempool* pool, Bytes tensor) {
  const size_t chunks = tensor.size() / kChunkBytes;
  std::array<rte_mbuf*, kBurstFrames> burst;
  for (uint32_t sent = 0, done = 0; done < chunks;) {
    const size_t fresh = std::min({burst.size(), chunks - sent, size_t{done + kWindow - sent}});
    for (rte_mbuf*& frame : std::span(burst).first(fresh)) frame = frame_for(pool, tensor, sent++);
    send_all(0, std::span(burst).first(fresh));
    const uint16_t received = rte_eth_rx_burst(0, 0, burst.data(), kBurstFrames);
    for (rte_mbuf* const frame : std::span(burst).first(received))
      copy_payload(&tensor[checked_chunk_of(frame) * kChunkBytes],
                   {payload_of(frame), kChunkBytes});
    rte_pktmbuf_free_bulk(burst.data(), received);
    done += received;
    if (fresh + received == 0) ::sched_yield();
  }
}

struct Loop {
  uint16_t ranks = 0;
  size_t bytes = 0;
  size_t warm_ups = 0;
  size_t iterations = 0;
};

void run_rank(const std::string& socket, uint16_t rank, const Loop& loop) {
  rte_mempool* const pool = start_dpdk(
      {fmt::format("net_virtio_user0,path={},queue_size={}", socket, kWindow)}, kFrameBytes);
  // Memory like that of weir_alloc.
  const Mapping memory(create_shared_memory("tensor", round_up(loop.bytes, kChunkBytes)));
  prefer_huge_pages(memory.bytes());
  const std::span tensor(reinterpret_cast<float*>(memory.bytes().data()),
                         memory.bytes().size() / sizeof(float));
  std::ranges::fill(tensor, 1.F);
  std::vector<double> times;
  for (size_t call = 0; call < loop.warm_ups + loop.iterations; ++call) {
    const Time start = monotonic_now();
    sum_in_place(pool, memory.bytes());
    if (call >= loop.warm_ups) times.push_back(to_seconds(monotonic_now() - start) * 1e6);
    if (call > 0) continue;
    require(std::ranges::count(tensor, static_cast<float>(loop.ranks)) == std::ssize(tensor),
            "a sum is wrong");
  }
  if (rank == 0) fmt::print("times {:.2f}\n", fmt::join(times, " "));
}

// The child starts once the parent has closed its ends of `gate`.
void fork_rank(const std::array<int, 2>& gate, const std::string& socket, uint16_t rank,
               const Loop& loop) {
  const pid_t child = ::fork();
  require(child >= 0, "cannot fork");
  if (child > 0) return;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::close(gate[1]);
  char byte = 0;
  require(::read(gate[0], &byte, 1) == 0, "cannot wait for the switch");
  run_rank(socket, rank, loop);
  std::exit(0);
}

void run(const Loop& loop) {
  std::string folder = std::filesystem::temp_directory_path() / "bare-allreduce-XXXXXX";
  std::array<int, 2> gate{};
  require(::mkdtemp(folder.data()) != nullptr && ::pipe(gate.data()) == 0, "cannot make a folder");
  std::vector<std::string> ports;
  for (uint16_t rank = 0; rank < loop.ranks; ++rank) {
    const std::string socket = fmt::format("{}/{}", folder, rank);
    ports.push_back(fmt::format("net_vhost{},iface={}", rank, socket));
    fork_rank(gate, socket, rank, loop);
  }
  start_dpdk(ports, 0);
  ::close(gate[1]);
  BareSwitch node(loop.ranks);
  int status = 0;
  for (uint16_t running = loop.ranks; running > 0 && status == 0;) {
    for (int turn = 0; turn < 1000; ++turn) node.turn();
    if (::waitpid(-1, &status, WNOHANG) > 0) --running;
  }
  std::filesystem::remove_all(folder);
  require(status == 0, "a rank has failed");
}

}  // namespace
}  // namespace weir

int main(int argc, char** argv) try {
  weir::Loop loop;
  // NOLINTBEGIN(cert-err34-c, bugprone-unchecked-string-to-number-conversion)
  weir::require(
      argc == 3 && std::sscanf(argv[1], "%hu", &loop.ranks) == 1 &&
          std::sscanf(argv[2], "%zu,%zu,%zu", &loop.bytes, &loop.warm_ups, &loop.iterations) == 3 &&
          loop.ranks > 0 && loop.ranks <= RTE_MAX_ETHPORTS && loop.bytes > 0,
      "give RANKS and BYTES,WARMUPS,ITERATIONS, like 4 1048576,10,100");
  // NOLINTEND(cert-err34-c, bugprone-unchecked-string-to-number-conversion)
  weir::run(loop);
} catch (const std::exception& error) {
  std::fprintf(stderr, "bare-allreduce: %s\n", error.what());
  return 1;
}
