// Two clients send arbitrary requests and overwrite their channels, after which a third must still
// be served. Each step of the input is an action for one of the two, and its arguments.
#include <sys/mman.h>

#include "tests/fuzz/client_rig.h"
#include "tests/fuzz/targets.h"

namespace weir::fuzz {
namespace {

using Client = ClientRig::Client;

enum Action : uint8_t { kWait, kSend, kScribble, kActions };
enum Attachment : uint8_t {
  kNothing,
  kChannel,
  kSmallRegion,
  kLargeRegion,
  kUnsealed,
  kAttachments
};
// Where a scribble's offset counts from.
constexpr std::array kParts{offsetof(ChannelLayout, submissions),
                            offsetof(ChannelLayout, submitted), offsetof(ChannelLayout, transfers)};
constexpr unsigned kMaxClientSteps = 64;
constexpr int64_t kTimeoutNanos = 1'000'000'000;

Descriptor make_attachment(const Client& client, Attachment kind) {
  switch (kind) {
    case kChannel:
      return Descriptor(::dup(client.memory.get()));
    case kSmallRegion:
      return create_shared_memory("region", 4096);
    case kLargeRegion:
      return create_shared_memory("region", kTransferRingBytes);
    case kUnsealed:
      return Descriptor(::memfd_create("region", MFD_CLOEXEC));
    default:
      return {};
  }
}

void act(ClientRig& rig, Client& client, Action action, Script& script) {
  const uint8_t argument = script.byte();
  if (action == kWait) return rig.run(argument % 16U);
  if (action == kSend) {
    const ConstBytes text = script.text();
    client.socket.send(
        std::string(text.begin(), text.end()), {},
        make_attachment(client, static_cast<Attachment>(argument % kAttachments)).get());
    return;
  }
  const size_t offset = kParts[argument % kParts.size()] + script.word();
  copy_bytes(&client.mapping.bytes()[offset], script.text());
}

void play_clients(ConstBytes input) {
  ClientRig rig;
  const std::array clients{&rig.connect(), &rig.connect()};
  Client& bystander = rig.connect();
  bystander.send(ClientRig::hello_for("bystander"), bystander.memory);
  rig.run(20);
  Script script(input);
  for (unsigned step = 0; step < kMaxClientSteps && script.has_more(); ++step) {
    const uint8_t choice = script.byte();
    act(rig, *clients[choice % 2], static_cast<Action>(choice / 2 % kActions), script);
  }
  rig.run(8);
  rig.require_service(bystander);
}

// Builds a seed input from what the library's end of a channel does.
class Recording {
 public:
  void send(uint8_t client, const auto& message, Attachment attachment) {
    input.insert(input.end(), {static_cast<uint8_t>(2 * kSend + client), attachment});
    append_text(input, bytes_in(bytes_of(message)));
  }

  void use_channel(uint8_t client, const std::function<void(ClientEnd&)>& use) {
    const auto layout = std::make_unique<ChannelLayout>();
    ClientEnd channel(*layout);
    use(channel);
    const auto keep = [&](uint8_t part, size_t offset, size_t size) {
      input.insert(input.end(), {static_cast<uint8_t>(2 * kScribble + client), part});
      append_word(input, offset);
      append_text(input,
                  {reinterpret_cast<const uint8_t*>(layout.get()) + kParts[part] + offset, size});
    };
    keep(0, 0, sizeof(Submission));
    keep(2, 0, 2 * sizeof(TransferEntry));
    keep(1, offsetof(ChannelLayout, posted_ids) - kParts[1], 2 * sizeof(TransferId));
    keep(1, 0, 3 * sizeof(uint64_t));
  }

  void wait() { input.insert(input.end(), {2 * kWait, 10}); }

  Input input;
};

void post_some(ClientEnd& channel, CollectiveKind kind, bool is_staged, Rank peer) {
  const RegionOffset region{RegionId{1}, 0};
  const SharedSignature signature{
      .count = 700,
      .kind = kind,
      .type = DataType::kFloat32,
      .tolerance = kind == CollectiveKind::kReduce ? tolerance_of(0.5) : 0};
  channel.submit({signature,
                  kTimeoutNanos,
                  region,
                  region,
                  static_cast<uint8_t>(is_staged),
                  {RegionId{1}, 8192}});
  channel.set_staged(kMaxStagingBytes);
  for (const uint8_t is_send : {uint8_t{0}, uint8_t{1}}) {
    channel.post(TransferId{is_send}, {{.count = 3000, .kind = CollectiveKind::kMessage},
                                       kTimeoutNanos,
                                       region,
                                       0,
                                       0,
                                       peer,
                                       is_send,
                                       static_cast<uint8_t>(is_staged)});
  }
}

std::vector<Input> client_seeds() {
  std::vector<Input> inputs;
  for (uint8_t kind = 0; kind < 8; ++kind) {
    Recording recording;
    const auto ranks = static_cast<uint8_t>(1 + kind % 2);
    for (uint8_t rank = 0; rank < ranks; ++rank) {
      // Ranks that share a host submit collectives to their agent only in a flat job.
      Hello hello = ClientRig::hello_for("job", rank, ranks);
      if (kind < 7) hello.stages = Stages::kFlat;
      recording.send(rank, hello, kChannel);
      recording.send(rank, Request{.type = RequestType::kMap, .region = RegionId{1}}, kLargeRegion);
      recording.use_channel(rank, [&](ClientEnd& channel) {
        post_some(channel, CollectiveKind{kind}, kind % 3 == 0,
                  static_cast<Rank>(ranks - 1 - rank));
      });
    }
    recording.wait();
    if (kind == 7) {
      recording.send(1, BorrowRequest{{.type = RequestType::kBorrow, .region = RegionId{1}}},
                     kNothing);
      recording.send(1, AlarmRequest{}, kNothing);
    }
    recording.send(0, Request{.type = RequestType::kUnmap, .region = RegionId{1}}, kNothing);
    recording.wait();
    recording.send(0, Request{.type = kind < 4 ? RequestType::kFinish : RequestType::kAbort},
                   kNothing);
    inputs.push_back(recording.input);
  }
  return inputs;
}

}  // namespace

const Target kClient{"client", play_clients, client_seeds};

}  // namespace weir::fuzz
