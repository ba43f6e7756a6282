"""Ranks that start, end and restart groups. Usage: torch_lifetimes.py FUNCTION [ARGUMENTS]."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import torch
import torch.distributed as dist
from harness import wait_until
from torch.nn.parallel import DistributedDataParallel
from torch_rank import RANK, SIZE, failure, say
from torch_training import Network, batch, check_gradients

import weir
from weir.torch._backend import backend_of
from weir.torch._rendezvous import agree_on_job

STEPS = 8


def restarted(folder):
    """Rank 1 is killed in the first attempt's fifth step. The weights must not show it."""
    checkpoint, attempt = Path(folder) / "checkpoint", int(os.environ["TORCHELASTIC_RESTART_COUNT"])
    first, weights = torch.load(checkpoint) if attempt else (0, Network().state_dict())
    model, reference = DistributedDataParallel(Network()), Network()
    model.module.load_state_dict(weights)
    for step in range(first, STEPS):
        loss = model(batch(RANK, step))
        if (attempt, RANK, step) == (0, 1, 4):
            dist.recv(torch.zeros(1), 0)
            os.kill(os.getpid(), signal.SIGKILL)
        if (attempt, RANK, step) == (0, 0, 4):
            torch.save((step, model.module.state_dict()), checkpoint)
            dist.send(torch.zeros(1), 1)
        descend(model, loss)
    for step in range(STEPS):
        descend(reference, sum(reference(batch(rank, step)) for rank in range(SIZE)) / SIZE)
    torch.testing.assert_close(model.module.state_dict(), reference.state_dict())
    say(f"attempt {attempt} trained on from step {first}")


def elastic(died):
    """Once all three nodes have met, the one on h2 dies with its torchrun."""
    while SIZE < 3 and not os.path.exists(died):
        time.sleep(1)  # torchrun starts the ranks again when the last node comes
    dist.barrier()
    if os.environ["WEIR_HOST"] == "h2":
        Path(died).touch()
        os.kill(os.getppid(), signal.SIGKILL)
        os.kill(os.getpid(), signal.SIGKILL)
    dist.all_reduce(x := torch.ones(1))
    say(f"summed over {x.item():g} ranks")


def descend(model, loss):
    model.zero_grad()
    loss.backward()
    torch.optim.SGD(model.parameters(), 0.001).step()


def killed():
    """Nothing destroys the group, and a message is still open at the end."""
    model = DistributedDataParallel(Network())
    loss = model(batch(RANK, 0))
    if RANK == 1:
        for peer in (0, 2):
            dist.recv(torch.zeros(1), peer)
        os.kill(os.getpid(), signal.SIGKILL)
    message = dist.irecv(torch.zeros(1), 1)
    dist.isend(torch.zeros(1), 1)
    assert "rank 1" in failure(loss.backward)
    assert "rank 1" in failure(message.wait)
    say("told")


def shrunk(way):
    """Rank 0, which has the store, or else rank 1, dies. The others train on, and make a group."""
    victim = 0 if way == "weir" else 1
    model, pair = DistributedDataParallel(Network()), dist.new_group([1, 2])
    dist.barrier()
    if way == "weir" and RANK == 2:
        assert "aborted" in failure(dist.barrier, pair)
    if RANK == victim:
        time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGKILL)
    try:
        dist.all_reduce(torch.ones(1))
    except weir.Error as error:
        blamed = error.ranks
    assert blamed == [victim]
    survivors = [rank for rank in range(SIZE) if rank != victim]
    if way == "weir":
        assert weir.torch.shrink() == survivors
    else:
        assert "gone are [1]" in failure(backend_of(dist.group.WORLD).shrink, [], 0, None)
        dist.shrink_group(blamed)
    assert survivors[dist.get_rank()] == RANK and dist.get_world_size() == 2
    model = DistributedDataParallel(model.module)
    model(batch(RANK, 0)).backward()
    check_gradients(model, [[batch(rank, 0)] for rank in survivors], ranks=2)
    for backend in ("weir", "gloo"):
        dist.all_reduce(x := torch.ones(1), group=dist.new_group(backend=backend))
        assert x == 2
    dist.barrier()
    say("ok")


def untidy():
    """Ends after Ctrl-C, with a call that will never be met and one that nobody waits for."""
    spare = dist.new_group()
    if RANK == 0:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with contextlib.suppress(KeyboardInterrupt):
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
            dist.barrier(spare)
            raise AssertionError("it returned")
    dist.barrier()
    work = dist.all_reduce(x := torch.ones(5_000_000), async_op=True)
    if RANK != 0:
        assert work.wait() and (x == SIZE).all()
    say("ok")


def status():
    return json.loads(subprocess.check_output(["weir", "status", "--json"]))


def usage(pid):
    process = Path(f"/proc/{pid}")
    return {
        "descriptors": len(os.listdir(process / "fd")),
        "threads": len(os.listdir(process / "task")),
        "mappings": len((process / "maps").read_text().splitlines()),
        "resident": int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE"),
    }


def settled_status():
    """The status, if it shows the default group alone."""
    now = status()
    (switch,) = now["switches"].values()
    clients = sum(len(host["clients"]) for host in now["hosts"].values())
    return (len(switch["jobs"]), switch["slots_in_use"], clients) == (1, 0, SIZE) and now


def meet(key):
    """A barrier that takes no slot."""
    store = dist.distributed_c10d._get_default_store()
    store.set(f"{key}/{RANK}", "here")
    store.wait([f"{key}/{rank}" for rank in range(SIZE)])


def snapshot():
    # A thread that was joined may take a moment more to leave /proc.
    time.sleep(0.3)
    taken = {}
    if RANK == 0:
        now = wait_until(settled_status)
        nodes = {**now["switches"], **now["hosts"]}
        taken = {name: usage(node["pid"]) for name, node in nodes.items()}
        taken["s0"]["slots"] = nodes["s0"]["slots_committed"]
    taken[f"rank {RANK}"] = usage(os.getpid())
    return taken


def stretch_the_switchs_heap(jobs):
    """The switch remembers an ended job for ten seconds. Room for that is no leak if reused."""
    with weir.Communicator() as comm:
        for _ in range(jobs):
            comm.group(range(SIZE)).close()
    time.sleep(11)


def cycles(count):
    stretch_the_switchs_heap(int(count))
    for number in (50, int(count)):
        for _ in range(number):
            group = dist.new_group()
            dist.all_reduce(x := torch.ones(5000), group=group)
            assert (x == SIZE).all()
            dist.destroy_process_group(group)
            del group
        say(json.dumps(snapshot()))
        meet(number)


def stale_keys():
    """The store holds what an attempt leaves that dies at any point of the agreement."""
    store, jobs = dist.distributed_c10d._get_default_store(), set()
    for question, answer in [("q", "-"), ("q", "q old"), ("old", "q old"), (None, None)]:
        if question and RANK:
            store.set(f"weir/from/{RANK}", question)
            store.set(f"weir/to/{RANK}", answer)
        dist.barrier()
        dist.all_gather_object(names := [None] * SIZE, agree_on_job(store, RANK, SIZE, 60))
        assert len(set(names)) == 1 and names[0] not in {"old", *jobs}
        jobs.add(names[0])
    if RANK == 0:
        assert "rank 1, 2 never joined" in failure(agree_on_job, store, RANK, SIZE, 0.1)
    dist.barrier()
    say("ok")


if __name__ == "__main__":
    dist.init_process_group("weir")
    globals()[sys.argv[1]](*sys.argv[2:])
