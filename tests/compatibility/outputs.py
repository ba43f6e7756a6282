"""What Weir makes of a release's samples, as lines that a later release may only add to.

`path: type` says that a key of the JSON exists, and `path = value` that it has that value too.
"""

import functools
import json
import shutil
import sys
import tomllib

from captures import inspect
from fake_machine import ICE, MLX5, Machine
from harness import BUILD, fabric_up, wait_until, weir
from live import is_up, started
from pcapng_blocks import without_turns
from samples import description_in, json_of, private_key, redescribed

# Their keys are the names of nodes, which a better plan may choose differently.
BY_NODE = {"switches", "hosts", "slots"}
LATE_RANK = """
import signal, weir
comm = weir.Communicator()
comm.barrier() if comm.rank == 0 else signal.pause()
"""


def walk(value, path=()):
    yield path, value
    if isinstance(value, (dict, list)):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from walk(inner, (*path, step))


def spell(path):
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)


def types(report, by_name=BY_NODE):
    """Of a null, only the path: a later release may know the value."""
    lines = set()
    for path, value in list(walk(report))[1:]:
        steps = zip((None, *path), path)
        general = spell("*" if isinstance(x, int) or above in by_name else x for above, x in steps)
        lines.add(general if value is None else f"{general}: {type(value).__name__}")
    return lines


def values(report, is_fixed):
    return {
        f"{spell(path)} = {json.dumps(float(f'{value:.9g}') if type(value) is float else value)}"
        for path, value in walk(report)
        if not isinstance(value, (dict, list, type(None))) and is_fixed(path)
    }


def broken(recorded, lines):
    """The recorded lines that no longer hold."""
    return sorted(set(recorded) - lines - {line.partition(": ")[0] for line in lines})


def ending_in(*keys):
    return lambda path: path[-1] in keys


def read_fabric(name, node, samples, scratch):
    """A switch's capture holds its whole fabric, with every shorthand and default spelled out."""
    shutil.copy(samples / name, scratch)
    private_key(samples, scratch)
    capture = scratch / "capture"
    options = ["--fabric", scratch / name, "--node", node, "--dir", scratch, "--capture", capture]
    with started(BUILD / "weir-switch", *options, "--linger") as switch:
        wait_until(lambda: is_up(switch, scratch, "switches"))
    fabric = tomllib.loads(description_in(capture)["fabric"])
    return values(fabric, lambda path: path != ("version",))


def plan(samples, scratch):
    report = json_of("plan", samples / "scenario.toml")
    return types(report) | values(report, lambda path: path[2:] in [("tenant",), ("ranks",)])


def sim(samples, scratch):
    report = json_of("sim", samples / "scenario.toml")
    fixed = "ranks collective bytes iterations completed offered_bits_per_second".split()
    return types(report, BY_NODE | {"drops"}) | values(report, ending_in(*fixed))


def key_options(name, samples, scratch):
    is_sealed = description_in(samples / name)["key_ids"]
    return ["--key", private_key(samples, scratch)] if is_sealed else []


def inspected(name, samples, scratch):
    """Only the wording may change."""
    report = inspect(samples / name, *key_options(name, samples, scratch))
    assert report["warnings"] == []
    return types(report) | values(report, lambda path: path[-1] != "text")


def replayed(name, samples, scratch):
    """Through the core for as long as it agrees, and then through the slots alone."""
    # The core changes before the release's number does, and must then count as another.
    earlier = redescribed(samples / name, scratch / "earlier", release="0.0.0")
    key = key_options(name, samples, scratch)
    assert json_of("replay", earlier, *key)["differences"] == 0
    bare = without_turns(earlier, scratch / "bare")
    report = json_of("replay", bare, *key, "--follow", 0, "--stop", 10**6)
    counts = ending_in("node", "frames", "missed_frames", "differences", "results_checked")
    return types(report) | values(report, counts)


def status(samples, scratch):
    """Of a job that waits for a rank, beside a host that is down."""
    with fabric_up(scratch / "fabric", "-n", 3, "--capture", scratch / "capture") as fabric:
        fabric.kill("h2")
        with fabric.launch("-n", 2, "--", sys.executable, "-c", LATE_RANK):
            wait_until(lambda: any(map(waits_for_a_call, fabric.switch()["jobs"])))
            return types(fabric.status(), BY_NODE | {"tenants"})


def waits_for_a_call(job):
    return job["state"] == "running" and job["waiting_for"]


def bench(samples, scratch):
    flags = "-b 4K -e 4K -n 1 -w 0 --tolerance 1% -J".split()
    weir("run", "-n", 2, "--", "weir", "bench", *flags, scratch / "report")
    report = json.loads((scratch / "report").read_text())
    return types(report) | values(report, ending_in("version", "size", "count", "type", "redop"))


def doctor(samples, scratch):
    machine = Machine(scratch / "root")
    machine.add_mlx5()
    machine.add_ice()
    machine.bind(ICE, "ice")
    return types(json_of("doctor", "--root", machine.root, MLX5, ICE, status=1))


OUTPUTS = {
    "fabric": functools.partial(read_fabric, "fabric.toml", "s0"),
    "leaf-spine": functools.partial(read_fabric, "leaf-spine.toml", "leaf0"),
    "fat-tree": functools.partial(read_fabric, "fat-tree.toml", "core0"),
    "inspect-plain": functools.partial(inspected, "plain.pcapng"),
    "inspect-sealed": functools.partial(inspected, "sealed.pcapng"),
    "inspect-ring": functools.partial(inspected, "ring.pcapng"),
    "replay-plain": functools.partial(replayed, "plain.pcapng"),
    "replay-sealed": functools.partial(replayed, "sealed.pcapng"),
} | {output.__name__: output for output in (plan, sim, status, bench, doctor)}
