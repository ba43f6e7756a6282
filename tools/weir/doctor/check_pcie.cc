// Compares the PCIe link with what the card supports, and with the rates of the card's ports.
#include "tools/weir/doctor/checks.h"

namespace weir::doctor {
namespace {

// About 24 bytes of headers and framing go with every 256 of data.
constexpr double kDataShare = 256.0 / 280;

// Usable Gb/s in each direction.
double gigabits_of(double gigatransfers, uint64_t lanes) {
  const double coding = gigatransfers < 8 ? 8.0 / 10 : 128.0 / 130;
  return gigatransfers * static_cast<double>(lanes) * coding * kDataShare;
}

// 0 if neither the fabric file nor the kernel says.
double link_gigabits(const Device& device) {
  if (device.bits_per_second > 0) return static_cast<double>(device.bits_per_second) / 1e9;
  if (device.port.interfaces.empty()) return 0;
  return static_cast<double>(device.port.interfaces.front().megabits_per_second.value.value_or(0)) /
         1e3;
}

// The functions of one card share its slot.
double card_gigabits(const Target& target, const Port& port) {
  const std::string card = port.address.substr(0, port.address.find('.') + 1);
  double total = 0;
  for (const Device& device : target.devices) {
    if (device.port.address.starts_with(card)) total += link_gigabits(device);
  }
  return total;
}

}  // namespace

void check_pcie(const Target& target, const Device& device, Section& out) {
  const auto& [speed, lanes] = device.port.pcie;
  if (!speed || !lanes) return out.unknown("pcie", speed ? lanes.problem : speed.problem);
  const double max_speed = device.port.max_pcie.gigatransfers.value.value_or(*speed);
  const uint64_t max_lanes = device.port.max_pcie.lanes.value.value_or(*lanes);
  const double capacity = gigabits_of(*speed, *lanes);
  const double demand = card_gigabits(target, device.port);

  std::string text =
      fmt::format("x{} at {:g} GT/s, about {:.0f} Gb/s each way", *lanes, *speed, capacity);
  if (demand > 0) text += fmt::format(", for {:g} Gb/s of links", demand);
  const bool is_degraded = *speed < max_speed || *lanes < max_lanes;
  if (is_degraded) text += fmt::format("; the card can do x{} at {:g} GT/s", max_lanes, max_speed);
  if (demand > 0 ? demand <= capacity : !is_degraded) return out.ok("pcie", text);
  out.warn("pcie", text,
           {is_degraded ? "Move it to a slot with that width and speed, or check the slot's "
                          "bifurcation and generation in the firmware."
                        : "Spread the links over more cards, or use one with a faster PCIe link."});
}

}  // namespace weir::doctor
