"""Every program's --help has an example, whose options and files exist."""

import re
import subprocess
import sys

import pytest
from harness import BUILD, ENVIRONMENT, ROOT, WEIR, weir

BUILT = ["weir", "weir-switch", "weir-agent", "weir-load"]
BUILT += ["tools/core-bench", "tools/bare-switch", "tools/kernel-bench"]
SCRIPTS = sorted(path for path in ROOT.glob("scripts/*") if path.is_file() and not path.suffix)
# The rest are run by scripts/compare and scripts/accuracy.
PYTHON_PROGRAMS = [
    path
    for path in sorted([*ROOT.glob("tools/compare/*.py"), *ROOT.glob("examples/*.py")])
    if "__main__" in path.read_text() and not path.stem.endswith(("_rank", "compare", "accuracy"))
]
LONG_OPTION = re.compile(r"--[a-z][-\w]*")


def check_help(name, *command):
    done = subprocess.run([*command, "--help"], capture_output=True, text=True, env=ENVIRONMENT)
    assert done.returncode == 0, done.stderr
    assert "== Building" not in done.stdout
    examples = re.findall(rf"Example:\s(?:.*\n)??.*?{name}\b(.*)", done.stdout)
    assert examples, f"`{name} --help` has no example"
    assert all((ROOT / file).exists() for file in re.findall(r"\S+\.toml", examples[0]))
    return done.stdout, examples[0]


def check_options(text, example):
    own = example.split(" -- ")[0]
    rest = text.replace(f"{example}\n", "\n")
    assert set(LONG_OPTION.findall(own)) <= set(LONG_OPTION.findall(rest))


@pytest.mark.parametrize(
    "path", [*(BUILD / name for name in BUILT), *SCRIPTS], ids=lambda p: p.name
)
def test_a_program_has_an_example(path):
    check_options(*check_help(path.name, path))


@pytest.mark.parametrize("path", PYTHON_PROGRAMS, ids=lambda p: p.name)
def test_a_python_program_has_an_example(path):
    check_options(*check_help(path.name, WEIR, "run", "-n", "1", "--", sys.executable, path))


def test_every_subcommand_has_an_example():
    listing = weir("--help").stdout.split("Subcommands:")[1].split("Example:")[0]
    names = re.findall(r"^  (\w+) ", listing, re.MULTILINE)
    assert {"run", "bench", "doctor"} <= set(names)
    for name in names:
        check_options(*check_help(f"weir {name}", WEIR, name))
