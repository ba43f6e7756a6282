#include "common/wire/seal.h"

namespace weir {
namespace {

constexpr size_t kAddressesAt = 12;
constexpr size_t kUdpChecksumAt = 2 * sizeof(Ipv4) + 6;
constexpr size_t kCongestionBitsAt = 2 * sizeof(Ipv4) + kUdpBytes + 4;

Salt load_salt(const uint8_t* from) { return Salt{load_be<uint64_t>(from)}; }
void store_salt(uint8_t* to, Salt salt) { store_be(to, static_cast<uint64_t>(salt)); }

}  // namespace

Seal SealedParts::seal() const {
  const uint8_t* const at = trailer.last(kSealBytes).data();
  return {load_be<uint32_t>(at), load_salt(at + 4), load_salt(at + 12), load_be<uint64_t>(at + 20)};
}

std::optional<GroupSeal> SealedParts::group() const {
  if (trailer.size() <= kSealBytes) return {};
  return GroupSeal{load_salt(trailer.data()), load_be<uint64_t>(&trailer[8]),
                   load<Tag>(&trailer[16])};
}

std::optional<std::pair<ConstBytes, SealedParts>> split_payload(const Ipv4Packet& packet,
                                                                const RocePacket& roce,
                                                                Sealing sealing) {
  const ConstBytes rest = roce.body.subspan(kHeaderBytes);
  if (sealing == Sealing::kClear) return {{rest, {}}};
  const size_t size = trailer_bytes(sealing);
  if (rest.size() < size || packet.header_bytes != kIpv4Bytes) return {};
  return {{rest.first(rest.size() - size),
           {packet.bytes.subspan(kAddressesAt, kCoveredHeadBytes), rest.last(size)}}};
}

AssociatedData::AssociatedData(const SealedParts& parts)
    : size_(kCoveredHeadBytes + parts.trailer.size() - sizeof(Tag)) {
  std::memcpy(bytes_.data(), parts.head.data(), kCoveredHeadBytes);
  std::memcpy(&bytes_[kCoveredHeadBytes], parts.trailer.data(), size_ - kCoveredHeadBytes);
  bytes_[kUdpChecksumAt] = bytes_[kUdpChecksumAt + 1] = bytes_[kCongestionBitsAt] = 0;
}

void Sealer::write(const uint8_t* head, const GroupSeal* group, ConstBytes plaintext,
                   uint8_t* ciphertext, uint8_t* trailer) const {
  uint8_t* at = trailer;
  if (group != nullptr) {
    store_salt(at, group->salt);
    store_be(at + 8, group->counter);
    store(at + 16, group->tag);
    at += kGroupSealBytes;
  }
  store_be(at, seal.key_id);
  store_salt(at + 4, seal.sender);
  store_salt(at + 12, seal.receiver);
  store_be(at + 20, seal.counter);
  const AssociatedData associated({{head, kCoveredHeadBytes}, {trailer, at + kSealBytes}});
  store(at + kSealBytes - sizeof(Tag),
        cipher.seal(Nonce(seal.counter), associated.bytes(), plaintext, ciphertext));
}

}  // namespace weir
