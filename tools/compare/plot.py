"""Draws bandwidth against size for each library, from the JSON of `scripts/compare`'s allreduce.

Example: /usr/bin/python3 tools/compare/plot.py build/compare/allreduce.json allreduce.svg
"""

from __future__ import annotations

import io
import json
from operator import itemgetter
from pathlib import Path
from typing import Any

from command_line import new_parser

Rows = list[dict[str, Any]]

# Okabe and Ito's palette, whose colours most colour-blind readers can tell apart.
COLOURS = ["#0072b2", "#56b4e9", "#d55e00", "#e69f00", "#009e73", "#cc79a7", "#000000"]
STYLE = {
    "font.size": 8,
    "svg.fonttype": "none",  # text stays text, and is not drawn as outlines
    "text.parse_math": False,  # a "$" in a name starts no formula
    "svg.hashsalt": "weir",  # the same rows give the same file
}


def size_label(size: int) -> str:
    step = min(3, (size.bit_length() - 1) // 10)
    return f"{size / 1024**step:.3g}{['', 'K', 'M', 'G'][step]}"


def draw_panel(axes: Any, rows: Rows, libraries: list[str]) -> None:
    for place, library in enumerate(libraries):
        own = sorted((row for row in rows if row["library"] == library), key=itemgetter("size"))
        rates = [row["size"] / row["time"] / 1e3 for row in own]
        colour = COLOURS[place % len(COLOURS)]
        axes.plot([row["size"] for row in own], rates, ".-", color=colour, label=library)
    sizes = sorted({row["size"] for row in rows})
    axes.set(title=f"{rows[0]['ranks']} ranks", xscale="log", xlabel="bytes", ylabel="GB/s")
    axes.set_xticks(sizes, map(size_label, sizes), rotation=90)
    axes.set_ylim(bottom=0)
    axes.minorticks_off()
    axes.grid(axis="y", color="#ddd")


def draw(rows: Rows) -> str:
    """An SVG with a panel for each number of ranks."""
    # Imported here, because `scripts/compare --help` runs before any package is installed.
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    libraries = list(dict.fromkeys(row["library"] for row in rows))
    counts = sorted({row["ranks"] for row in rows})
    svg = io.StringIO()
    with rc_context(STYLE):
        figure = Figure(figsize=(3.4 * len(counts), 3), layout="constrained")
        [panels] = figure.subplots(1, len(counts), squeeze=False)
        for axes, ranks in zip(panels, counts):
            draw_panel(axes, [row for row in rows if row["ranks"] == ranks], libraries)
        # Small tensors are slow, so this corner is empty.
        panels[0].legend(loc="upper left", edgecolor="none", fontsize="small")
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("picture", type=Path)
    arguments = parser.parse_args()
    try:
        arguments.picture.write_text(draw(json.loads(arguments.results.read_text())), "utf-8")
    except OSError as error:
        raise SystemExit(str(error))
    except ImportError as error:
        raise SystemExit(f"{error}; install python3-matplotlib, and use /usr/bin/python3")
    except (ValueError, KeyError, TypeError):
        raise SystemExit(f"{arguments.results} is not what scripts/compare's allreduce saves")


if __name__ == "__main__":
    main()
