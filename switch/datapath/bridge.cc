#include "switch/datapath/bridge.h"

#include <algorithm>

#include "common/wire/link_local.h"

namespace weir {
namespace {

constexpr unsigned kTableBits = 13;

}  // namespace

Bridge::Bridge(QueuedPorts& ports)
    : ports_(ports), roles_(ports.count()), stations_(size_t{1} << kTableBits) {}

void Bridge::forget_stations() { std::ranges::fill(stations_, Station{}); }

Bridge::Station& Bridge::station_for(const Mac& mac) {
  uint64_t key = 0;
  std::memcpy(&key, mac.bytes.data(), mac.bytes.size());
  return stations_[(key * 0x9e3779b97f4a7c15) >> (64 - kTableBits)];
}

void Bridge::learn(const Mac& source, PortId port) {
  if (!source.is_group()) station_for(source) = {source, port, true};
}

void Bridge::forward(PortId from, const Ethernet& ethernet, Packet frame) {
  if (!roles_[index_of(from)].listens) return ports_.counters().drop(Drop::kNoRoute);
  learn(ethernet.source, from);
  const Station& station = station_for(ethernet.destination);
  const bool known = station.known && station.mac == ethernet.destination;
  if (is_link_local(ethernet.destination) || ports_.count() == 1 ||
      (known && station.port == from)) {
    return ports_.counters().drop(Drop::kNoRoute);
  }
  ++ports_.counters().forwarded;
  if (known) {
    ports_.forward(from, station.port, std::move(frame));
  } else {
    flood(from, frame.bytes());
  }
}

void Bridge::flood(PortId from, ConstBytes frame) {
  for (size_t index = 0; index < ports_.count(); ++index) {
    if (index == index_of(from) || !roles_[index].floods) continue;
    if (Packet copy = copy_to_packet(ports_.buffers(), frame)) {
      ports_.forward(from, static_cast<PortId>(index), std::move(copy));
    } else {
      ports_.counters().drop(Drop::kNoBuffer);
    }
  }
}

}  // namespace weir
