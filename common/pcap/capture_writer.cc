#include "common/pcap/capture_writer.h"

#include "common/os/clock.h"

namespace weir {
namespace {

// From the IETF's draft-ietf-opsawg-pcapng.
constexpr uint32_t kSectionBlock = 0x0a0d0d0a;
constexpr uint32_t kInterfaceBlock = 1;
constexpr uint32_t kPacketBlock = 6;
constexpr uint32_t kByteOrderMagic = 0x1a2b3c4d;
constexpr uint16_t kEthernetLink = 1;
constexpr uint16_t kInterfaceNameOption = 2;
constexpr uint16_t kTimeResolutionOption = 9;
constexpr uint16_t kPacketFlagsOption = 2;
constexpr uint8_t kNanoseconds = 9;

constexpr size_t kFlushBytes = 1 << 20;

}  // namespace

CaptureWriter::CaptureWriter(const Path& path, bool append,
                             const std::vector<std::string>& port_names)
    : path_(path),
      file_(open_for_writing(path, append)),
      wall_clock_offset_(std::chrono::system_clock::now().time_since_epoch() -
                         monotonic_now().time_since_epoch()) {
  pending_.reserve(2 * kFlushBytes);
  begin_block(kSectionBlock);
  put(kByteOrderMagic);
  put<uint16_t>(1);  // version 1.0
  put<uint16_t>(0);
  put<int64_t>(-1);  // the section's length is not known
  end_block();
  for (const std::string& name : port_names) {
    begin_block(kInterfaceBlock);
    put(kEthernetLink);
    put<uint16_t>(0);
    put<uint32_t>(0);  // no snap length
    put_option(kInterfaceNameOption, name.data(), name.size());
    put_option(kTimeResolutionOption, &kNanoseconds, sizeof kNanoseconds);
    end_block();
  }
  flush();
}

void CaptureWriter::record(PortId port, Direction direction, Time time,
                           std::span<const ConstBytes> parts) {
  const auto stamp = static_cast<uint64_t>((time.time_since_epoch() + wall_clock_offset_).count());
  const auto flags = static_cast<uint32_t>(direction);
  size_t size = 0;
  for (const ConstBytes part : parts) size += part.size();

  begin_block(kPacketBlock);
  for (const uint64_t word : {index_of(port), stamp >> 32, stamp, size, size}) {
    put(static_cast<uint32_t>(word));
  }
  for (const ConstBytes part : parts) put_bytes(part.data(), part.size());
  pad();
  put_option(kPacketFlagsOption, &flags, sizeof flags);
  end_block();
  if (pending_.size() >= kFlushBytes) flush();
}

void CaptureWriter::flush() {
  if (file_ && !write_all(file_, pending_)) {
    fmt::print(stderr, "weir: the capture {} ends here: {}\n", path_.string(),
               std::generic_category().message(errno));
    file_ = {};
  }
  pending_.clear();
}

void CaptureWriter::put_bytes(const void* bytes, size_t size) {
  pending_.append(static_cast<const char*>(bytes), size);
}

void CaptureWriter::put_option(uint16_t code, const void* bytes, size_t size) {
  put(code);
  put(static_cast<uint16_t>(size));
  put_bytes(bytes, size);
  pad();
}

void CaptureWriter::pad() { pending_.resize(round_up(pending_.size(), 4)); }

void CaptureWriter::begin_block(uint32_t type) {
  block_start_ = pending_.size();
  put(type);
  put<uint32_t>(0);
}

void CaptureWriter::end_block() {
  put<uint32_t>(0);  // no more options
  const auto length = static_cast<uint32_t>(pending_.size() + sizeof(uint32_t) - block_start_);
  put(length);
  std::memcpy(&pending_[block_start_ + sizeof(uint32_t)], &length, sizeof length);
}

}  // namespace weir
