"""`weir plan` as users run it. tests/plan checks the plans themselves."""

import json
import subprocess
from xml.etree import ElementTree

import pytest
from harness import weir

NAME = '<b>a</b> &amp; "b" \\N\\'
FABRIC = """
[leaf_spine]
leaves = 2
spines = 2
hosts_per_leaf = 2
"""


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "fabric.toml"
    path.write_text(FABRIC)
    return path


def planned(file, *options):
    return json.loads(weir("plan", file, "--json", *options).stdout)["jobs"]["job0"]


def test_without_jobs_one_takes_all_hosts(file):
    job = planned(file)
    assert job["ranks"] == 4
    assert [tree["root"] for tree in job["trees"]] == ["spine0", "spine1"]
    assert job["trees"][0]["switches"]["leaf1"] == {"parent": "spine0", "ranks": [2, 3]}
    assert job["bottleneck"]["kind"] == "link"
    text = weir("plan", file).stdout
    assert "leaf1: ranks 2-3" in text and "rate: 98.13 Gb/s" in text


def test_the_option_overrides_the_files_policy(file):
    file.write_text('policy = "single"\n' + FABRIC)
    assert list(planned(file)["slots"]) == ["spine0"]
    assert len(planned(file, "--policy", "pooled")["slots"]) == 4


def test_a_job_without_room_is_told_why(file):
    file.write_text(FABRIC + '[[job]]\naggregators = "switch"\n')
    assert "raise a `pool`" in planned(file, "--pool", "0B")["failure"]


def test_names_stay_text_in_the_drawing(file):
    file.write_text(FABRIC + f"[[job]]\nname = '{NAME}'\n")
    drawing = weir("plan", file, "--dot").stdout
    svg = subprocess.check_output(["dot", "-Tsvg"], input=drawing, text=True)
    texts = [text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")]
    assert f"{NAME}: 98.13 Gb/s" in texts and "spine1" in texts
