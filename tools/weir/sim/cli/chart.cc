// Draws a plot as SVG. Only numbers and units are written, so nothing needs escaping.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tools/weir/sim/cli/plots.h"

namespace weir::sim {
namespace {

constexpr double kHeight = 190;
constexpr double kLeftMargin = 66;
constexpr double kRightMargin = 26;
constexpr double kTop = 10;
constexpr double kBottom = kHeight - 24;
constexpr double kMinRowHeight = 26;
constexpr double kMinColumnWidth = 60;

struct Unit {
  double size = 1;
  std::string_view name;
};

std::vector<Unit> units_of(Quantity quantity) {
  switch (quantity) {
    case Quantity::kSeconds:
      return {{1e-6, " µs"}, {1e-3, " ms"}, {1, " s"}};
    case Quantity::kBitsPerSecond:
      return {{1, " b/s"}, {1e3, " kb/s"}, {1e6, " Mb/s"}, {1e9, " Gb/s"}, {1e12, " Tb/s"}};
    case Quantity::kBytes:
      return {{1, " B"}, {0x1p10, " KiB"}, {0x1p20, " MiB"}, {0x1p30, " GiB"}};
    case Quantity::kCount:
      break;
  }
  return {{1, ""}};
}

// An axis from zero to the largest value, with ticks at round numbers of one unit.
class Axis {
 public:
  Axis(Quantity quantity, double largest, double first_pixel, double last_pixel, double tick_pixels)
      : limit_(largest), first_pixel_(first_pixel), last_pixel_(last_pixel) {
    for (const Unit unit : units_of(quantity)) {
      if (unit_.size == 0 || unit.size <= largest) unit_ = unit;
    }
    const double least_step =
        largest / unit_.size * tick_pixels / std::abs(last_pixel - first_pixel);
    const double decade = std::pow(10, std::floor(std::log10(least_step)));
    for (const double digits : {10.0, 5.0, 2.5, 2.0, 1.0}) {
      if (digits * decade >= least_step) step_ = digits * decade * unit_.size;
    }
  }

  // Extends the axis to the next tick. A value just above a tick goes into the margin instead.
  void end_on_tick() { limit_ = step_ * std::ceil(limit_ / step_ - 0.1); }

  double pixel(double value) const {
    return first_pixel_ + (last_pixel_ - first_pixel_) * value / limit_;
  }

  std::vector<double> ticks() const {
    std::vector<double> values;
    for (int tick = 0; tick * step_ <= limit_; ++tick) values.push_back(tick * step_);
    return values;
  }

  std::string label(double value) const {
    return value == 0 ? "0" : fmt::format("{:g}{}", value / unit_.size, unit_.name);
  }

 private:
  double limit_;
  double first_pixel_;
  double last_pixel_;
  Unit unit_{0};
  double step_ = limit_;
};

double highest_in(const Plot& plot) {
  double highest = 0;
  for (const Curve& curve : plot.curves) {
    for (const Line& line : curve.lines) {
      for (const Point point : line) highest = std::max(highest, point.value);
    }
  }
  return highest;
}

std::string draw_axes(const Axis& x, const Axis& y, double right) {
  std::string svg;
  for (const double tick : y.ticks()) {
    svg += fmt::format(R"(<path class="grid" d="M{0} {1:.1f}H{2}"/>)"
                       R"(<text x="{3}" y="{1:.1f}" dy="4" text-anchor="end">{4}</text>)",
                       kLeftMargin, y.pixel(tick), right, kLeftMargin - 6, y.label(tick));
  }
  for (const double tick : x.ticks()) {
    svg += fmt::format(R"(<path class="grid" d="M{0:.1f} {1}v5"/>)"
                       R"(<text x="{0:.1f}" y="{2}" text-anchor="middle">{3}</text>)",
                       x.pixel(tick), kBottom, kBottom + 18, x.label(tick));
  }
  return svg;
}

// A dot is drawn as a zero-length stroke with round caps.
std::string draw_line(const Line& line, size_t colour, bool as_dots, const Axis& x, const Axis& y) {
  std::string path;
  for (const Point point : line) {
    path += fmt::format("{}{:.1f} {:.1f}{}", as_dots || path.empty() ? 'M' : 'L',
                        x.pixel(point.seconds), y.pixel(point.value), as_dots ? "h0" : "");
  }
  return fmt::format("\n<path class=\"{} c{}\" d=\"{}\"/>", as_dots ? "dots" : "line", colour,
                     path);
}

}  // namespace

std::string draw_chart(const Plot& plot, size_t run, Duration longest_run, double width) {
  const double right = width - kRightMargin;
  const Axis x(Quantity::kSeconds, std::max(to_seconds(longest_run), 1e-6), kLeftMargin, right,
               kMinColumnWidth);
  Axis y(plot.quantity, highest_in(plot), kBottom, kTop, kMinRowHeight);
  y.end_on_tick();
  std::string svg = fmt::format(R"(<svg viewBox="0 0 {} {}" role="img">)", width, kHeight);
  svg += draw_axes(x, y, right);
  for (size_t curve = 0; curve < plot.curves.size(); ++curve) {
    svg += draw_line(plot.curves[curve].lines[run], curve, plot.is_scatter, x, y);
  }
  return svg + "</svg>";
}

}  // namespace weir::sim
