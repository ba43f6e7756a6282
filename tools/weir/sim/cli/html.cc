// The --html report: one self-contained page, with no scripts.
#include <fmt/format.h>

#include <algorithm>

#include "tools/weir/sim/cli/plots.h"

namespace weir::sim {
namespace {

constexpr double kPageWidth = 1200;

// The colours are Okabe and Ito's, which colour-blind readers can tell apart.
constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --faint: #5d6670; --rule: #8884; }
@media (prefers-color-scheme: dark) { :root { --faint: #a4adb6; } }
body { font: 15px/1.4 system-ui, sans-serif; max-width: 1200px; margin: 2em auto; padding: 0 1em;
       overflow-wrap: anywhere; }
h1 { font-size: 1.5em; margin: 0; }
h2 { font-size: 1.1em; margin: 1.8em 0 0; }
p { color: var(--faint); margin: .2em 0; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .1em 0 .1em 2.5em; text-align: right; white-space: nowrap; }
th:first-child, td:first-child { padding-left: 0; text-align: left; white-space: pre-wrap; }
tbody th { padding-top: .9em; border-bottom: 1px solid var(--rule); }
.failure { color: #d55e00; }
.scroll { overflow-x: auto; }
.charts { display: flex; flex-wrap: wrap; }
figure { flex: 1 1 320px; margin: .5em 0 0; }
figcaption { font-size: .9em; font-weight: 600; text-align: center; }
svg { width: 100%; display: block; }
svg text { font-size: 12px; fill: var(--faint); }
.grid { stroke: var(--rule); }
.line, .dots { fill: none; stroke: var(--c); stroke-linecap: round; stroke-linejoin: round; }
.line { stroke-width: 1.3; stroke-opacity: .85; }
.dots { stroke-width: 4.5; stroke-opacity: .8; }
ul { display: flex; flex-wrap: wrap; gap: 0 1.4em; list-style: none; margin: .4em 0; padding: 0; }
li::before { content: ""; display: inline-block; width: .75em; height: .75em; margin-right: .4em;
             border-radius: 2px; background: var(--c); }
.c0 { --c: #0072b2; } .c1 { --c: #e69f00; } .c2 { --c: #009e73; }
.c3 { --c: #cc79a7; } .c4 { --c: #56b4e9; } .c5 { --c: #d55e00; }
</style>
)";

// Escapes an element's text. Quotes are left alone, as no name is ever put in an attribute.
std::string escaped(std::string_view text) {
  std::string markup;
  for (const char letter : text) {
    const bool is_special = letter == '<' || letter == '>' || letter == '&';
    markup += is_special ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return markup;
}

std::string section_html(const Section& section, size_t columns) {
  std::string html =
      fmt::format("<tbody><tr><th colspan=\"{}\">{}</th></tr>\n", columns, escaped(section.title));
  for (const Row& row : section.rows) {
    html += "<tr>";
    for (const std::string& cell : row) html += fmt::format("<td>{}</td>", escaped(cell));
    html += "</tr>\n";
  }
  for (const std::string& failure : section.failures) {
    html += fmt::format("<tr><td class=\"failure\" colspan=\"{}\">{}</td></tr>\n", columns,
                        escaped(failure));
  }
  return html + "</tbody>\n";
}

std::string table_html(const Report& report) {
  std::string html =
      "<h2>Figures</h2>\n<div class=\"scroll\"><table><thead><tr><th>flow control</th>";
  for (const Run& run : report.runs) html += fmt::format("<th>{}</th>", setting_of(run.fabric));
  html += "</tr></thead>\n";
  for (const Section& section : tabulate(report)) {
    html += section_html(section, report.runs.size() + 1);
  }
  return html + "</table></div>\n";
}

std::string legend_html(const Plot& plot) {
  std::string html = "<ul>";
  for (size_t curve = 0; curve < plot.curves.size(); ++curve) {
    html += fmt::format("<li class=\"c{}\">{}</li>", curve, escaped(plot.curves[curve].label));
  }
  return html + "</ul>\n";
}

std::string plot_html(const Report& report, const Plot& plot) {
  std::string html = fmt::format("<h2>{}</h2>\n", plot.title);
  if (plot.curves.empty()) return html + "<p>None.</p>\n";
  html += "<p>" + plot.note;
  if (plot.curves_left_out > 0) {
    html += fmt::format(" The {} largest of {} are shown.", plot.curves.size(),
                        plot.curves.size() + plot.curves_left_out);
  }
  html += "</p>\n" + legend_html(plot) + "<div class=\"charts\">\n";
  Duration longest{};
  for (const Run& run : report.runs) longest = std::max(longest, run.outcome.duration);
  const double width = kPageWidth / static_cast<double>(report.runs.size());
  for (size_t run = 0; run < report.runs.size(); ++run) {
    html += fmt::format("<figure><figcaption>{}, simulated</figcaption>{}</figure>\n",
                        setting_of(report.runs[run].fabric), draw_chart(plot, run, longest, width));
  }
  return html + "</div>\n";
}

}  // namespace

std::string format_html(const Report& report) {
  std::string html(kHead);
  html += fmt::format(
      "<title>{0}, simulated by Weir</title>\n<h1>{0}</h1>\n"
      "<p>Simulated, not measured: Weir's cores on a virtual clock, with seed {1}. "
      "Time runs from left to right.</p>\n",
      escaped(report.file_name), report.file.fabric.seed);
  for (const Plot& plot : make_plots(report)) html += plot_html(report, plot);
  return html + table_html(report) + "</html>\n";
}

}  // namespace weir::sim
