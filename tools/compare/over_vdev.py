"""weir-switch over a virtual device, against a bare loop and dpdk-testpmd, all fed by weir-load."""

from __future__ import annotations

import contextlib
import json
import os
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from contenders import BUILD, output_of
from rounds import numbered_rounds

MTU = 4500
PAYLOADS = "256,1K,4K"
SECONDS = 0.5
BARE = "bare loop"
SERVERS = ["weir-switch", BARE, "dpdk-testpmd"]
# Without retries testpmd drops frames at a full ring, and weir-load would wait for them for ever.
TESTPMD_COMMANDS = "set fwd macswap retry\nset burst tx delay 0 retry 100000000\n"


def fabric_text(vdev: str, cpus: list[int]) -> str:
    polling = "busy" if cpus[0] != cpus[-1] else "adaptive"
    nodes = [("switch", "s0", cpus[0]), ("host", "h0", cpus[-1])]
    return f'mtu = {MTU}\nvdev = "{vdev}"\n' + "".join(
        f'[[{kind}]]\nname = "{name}"\ncpu = {cpu}\npolling = "{polling}"\n'
        for kind, name, cpu in nodes
    )


def testpmd_command(vdev: str, folder: Path, cpu: int) -> list[str]:
    """The client sizes the rings and buffers, so they are the same as for weir-switch."""
    (folder / "commands").write_text(TESTPMD_COMMANDS)
    device = {
        "virtio": f"net_vhost0,iface={folder}/0.link",
        "memif": f"net_memif0,role=server,socket-abstract=no,socket={folder}/0.link",
    }[vdev]
    # testpmd's main thread only waits for its input to end.
    command = ["env", f"RUNTIME_DIRECTORY={folder}", "dpdk-testpmd", "--lcores", f"(0,1)@{cpu}"]
    command += ["--no-huge", "-m", "256", "--no-shconf", "--no-pci", "--no-telemetry"]
    command += ["--vdev", device, "--", "--port-topology=loop", "--disable-link-check"]
    command += ["--mbuf-size=4800", "--total-num-mbufs=2048", f"--cmdline-file={folder}/commands"]
    return command


@contextlib.contextmanager
def serving(command: list[str], log: Path) -> Iterator[None]:
    with log.open("w") as file, subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=file, stderr=file
    ) as server:
        try:
            yield
        except subprocess.SubprocessError:
            raise SystemExit(f"weir-load failed against `{' '.join(command)}`:\n{log.read_text()}")
        finally:
            server.kill()


def measure(server: str, vdev: str, ranks: int) -> list[dict[str, Any]]:
    cpus = sorted(os.sched_getaffinity(0))[:2]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "fabric.toml").write_text(fabric_text(vdev, cpus))
        node = ["--fabric", f"{folder}/fabric.toml", "--dir", name, "--node"]
        load = [str(BUILD / "weir-load"), *node, "h0", "--ranks", str(ranks), "--payload", PAYLOADS]
        load += ["--time", str(SECONDS), "--json", f"{folder}/load.json"]
        if server == "weir-switch":
            command = [str(BUILD / server), *node, "s0"]
        elif server == BARE:
            command = [str(BUILD / "tools/bare-switch"), *node, "s0", "--ranks", str(ranks)]
        else:
            command = testpmd_command(vdev, folder, cpus[0])
        with serving(command, folder / "log"):
            output_of(load if server == "weir-switch" else [*load, "--no-join"])
        return list(json.loads((folder / "load.json").read_text())["results"])


def summarise(vdev: str, server: str, runs: tuple[dict[str, Any], ...]) -> dict[str, Any]:
    row = {"vdev": vdev, "server": server, "payload": runs[0]["payload"]}
    for key in ("gbps", "mpps", "switch_cycles", "own_cycles"):
        values = [run[key] for run in runs if run[key] is not None]
        row[key] = statistics.median(values) if values else None
    return row | {"rounds_gbps": [run["gbps"] for run in runs]}


def print_table(rows: list[dict[str, Any]]) -> None:
    print(f"{'payload':>7}  {'':14}{'Gb/s':>7}{'range':>16}{'Mpps':>7}{'of bare':>9}", end="")
    print(f"{'cycles: switch':>16}{'generator':>11}")
    bare = {row["payload"]: row["gbps"] for row in rows if row["server"] == BARE}
    for row in sorted(rows, key=lambda row: int(row["payload"])):
        spread = f"{min(row['rounds_gbps']):.1f} to {max(row['rounds_gbps']):.1f}"
        cycles = "" if row["switch_cycles"] is None else f"{row['switch_cycles']:.0f}"
        print(f"{row['payload']:7}  {row['server']:14}{row['gbps']:7.1f}{spread:>16}", end="")
        print(f"{row['mpps']:7.2f}{row['gbps'] / bare[row['payload']]:9.0%}", end="")
        print(f"{cycles:>16}{row['own_cycles']:11.0f}", flush=True)


def report(vdev: str, ranks: int, rounds: int) -> list[dict[str, Any]]:
    runs: dict[str, list[list[dict[str, Any]]]] = {server: [] for server in SERVERS}
    for _ in numbered_rounds(rounds):
        for server in SERVERS:
            runs[server].append(measure(server, vdev, ranks))
    rows = [summarise(vdev, server, each) for server in SERVERS for each in zip(*runs[server])]
    rows = [{"ranks": ranks} | row for row in rows]
    print(f"\nOne core over {vdev}: {ranks} ranks on one port, median of {rounds} rounds")
    print_table(rows)
    return rows
