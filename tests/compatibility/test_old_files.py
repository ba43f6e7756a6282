"""What an earlier release stored is read whole, and its JSON's keys are still there."""

import pytest
from harness import weir
from outputs import OUTPUTS, broken, types, values
from samples import RELEASES

RECORDS = [path for samples in RELEASES for path in sorted(samples.glob("outputs/*.txt"))]


@pytest.mark.parametrize("record", RECORDS, ids=lambda x: f"{x.parts[-3]}-{x.stem}")
def test_an_output_keeps_all_that_it_had(record, tmp_path):
    recorded = record.read_text().splitlines()
    lines = OUTPUTS[record.stem](record.parent.parent, tmp_path)
    assert recorded and broken(recorded, lines) == []


def test_every_output_is_on_record():
    assert {record.stem for record in RECORDS} == set(OUTPUTS)


@pytest.mark.parametrize(
    "later, lost",
    [
        ({"size": 1, "jobs": [{"rate": 2.5, "error": "known", "new": 0}]}, []),
        ({"size": 2, "jobs": [{"rate": 0.5, "error": None}]}, [".size = 1"]),
        ({"size": 1, "jobs": [{"rate": "0.5", "error": None}]}, [".jobs.*.rate: float"]),
        ({"size": 1, "jobs": [{"rate": 0.5}]}, [".jobs.*.error"]),
    ],
)
def test_a_record_allows_additions_alone(later, lost):
    def lines_of(report):
        return types(report) | values(report, lambda path: path == ("size",))

    recorded = lines_of({"size": 1, "jobs": [{"rate": 0.5, "error": None}]})
    assert broken(recorded, lines_of(later)) == lost


def test_a_stored_key_still_seals_a_job(key):
    fabric = key.with_name("fabric.toml")
    fabric.write_text(
        'switch = [{name = "s0"}]\nhost = [{name = "h[0-1]"}]\n'
        f'tenant = [{{name = "default", key = "{key.name}"}}]'
    )
    done = weir("run", "--fabric", fabric, "--", "weir", "bench", "-b", 8, "-e", 8, "-n", 1)
    assert "Out of bounds values : 0 OK" in done.stdout
