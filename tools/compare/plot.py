"""Draws bandwidth against size for each library, from the JSON of `scripts/compare`'s allreduce.

Example: python3 tools/compare/plot.py build/compare/allreduce.json allreduce.svg
"""

from __future__ import annotations

import argparse
import json
import math
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any

Rows = list[dict[str, Any]]

# Okabe and Ito's, which most colour-blind readers can tell apart.
COLOURS = ["#0072b2", "#56b4e9", "#d55e00", "#e69f00", "#009e73", "#cc79a7", "#000000"]
WIDTH, HEIGHT = 260, 200  # of one panel's plot
LEFT, TOP, GAP, LINE = 45, 30, 45, 18


def size_label(size: int) -> str:
    step = min(3, (size.bit_length() - 1) // 10)
    return f"{size / 1024**step:.3g}{['', 'K', 'M', 'G'][step]}"


def text(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def rate_of(row: dict[str, Any]) -> float:
    return float(row["size"] / row["time"] / 1e3)


def tick_step(highest: float) -> float:
    decade = 10.0 ** math.floor(math.log10(highest / 5))
    return next(decade * n for n in (1, 2, 5, 10) if highest <= 5 * decade * n)


def panel(rows: Rows, left: int, colours: dict[str, str]) -> Iterator[str]:
    sizes = sorted({row["size"] for row in rows})
    step = tick_step(max(map(rate_of, rows)))
    ticks = math.ceil(max(map(rate_of, rows)) / step)

    def x(size: int) -> float:
        return left + WIDTH * math.log(size / sizes[0]) / (math.log(sizes[-1] / sizes[0]) or 1)

    def y(rate: float) -> float:
        return TOP + HEIGHT * (1 - rate / (ticks * step))

    yield text(left + WIDTH / 2, TOP - 12, f"{rows[0]['ranks']} ranks: GB/s against bytes")
    for rate in (tick * step for tick in range(ticks + 1)):
        yield f'<path d="M{left} {y(rate):.0f}h{WIDTH}" stroke="#ddd"/>'
        yield text(left - 5, y(rate) + 4, f"{rate:g}", "end")
    labelled = math.inf
    for size in reversed(sizes):
        if labelled - x(size) > 30:
            labelled = x(size)
            yield text(labelled, TOP + HEIGHT + 15, size_label(size))
    for library, colour in colours.items():
        points = sorted((x(r["size"]), y(rate_of(r))) for r in rows if r["library"] == library)
        path = " ".join(f"{px:.0f},{py:.0f}" for px, py in points)
        yield f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>'
        yield "".join(
            f'<circle cx="{px:.0f}" cy="{py:.0f}" r="2.5" fill="{colour}"/>' for px, py in points
        )


def draw(rows: Rows) -> str:
    names = dict.fromkeys(row["library"] for row in rows)
    colours = {name: COLOURS[place % len(COLOURS)] for place, name in enumerate(names)}
    counts = sorted({row["ranks"] for row in rows})
    parts: list[str] = []
    for place, ranks in enumerate(counts):
        own = [row for row in rows if row["ranks"] == ranks]
        parts += panel(own, LEFT + place * (WIDTH + GAP), colours)
    # Small tensors are slow, so this corner is empty.
    for place, (name, colour) in enumerate(colours.items()):
        line = TOP + 12 + place * LINE
        parts.append(f'<path d="M{LEFT + 4} {line}h14" stroke="{colour}" stroke-width="3"/>')
        parts.append(text(LEFT + 22, line + 4, name, "start"))
    size = f'width="{LEFT + len(counts) * (WIDTH + GAP) - 20}" height="{TOP + HEIGHT + 25}"'
    font = 'font-family="sans-serif" font-size="11"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>'
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("results", type=Path)
    parser.add_argument("picture", type=Path)
    arguments = parser.parse_args()
    try:
        arguments.picture.write_text(draw(json.loads(arguments.results.read_text())))
    except OSError as error:
        raise SystemExit(str(error))
    except (ValueError, KeyError, TypeError):
        raise SystemExit(f"{arguments.results} is not what scripts/compare's allreduce saves")


if __name__ == "__main__":
    main()
