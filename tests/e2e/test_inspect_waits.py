"""Waits that a real run gives only by chance, from frames that Scapy builds."""

import pytest
import scapy_layers as wire
from captures import inspect, pcap
from scapy.layers.inet import IP
from scapy.packet import Raw

CHUNK = Raw(bytes(1024))
OTHER_TRAFFIC = bytes(60)


class Exchange:
    """The frames between a switch and its ranks, in a collective of four chunks."""

    def __init__(self):
        self.frames = []

    def add(self, rank, header, is_down=False):
        frame = wire.upward(wire.host_ip(rank), header, qp=16, psn=len(self.frames))
        if is_down:
            frame[IP].src, frame[IP].dst = frame[IP].dst, frame[IP].src
        self.frames.append(frame)

    def control(self, rank, message, is_down=False):
        self.add(rank, wire.Weir() / wire.Control(token=rank) / message, is_down)

    def data(self, rank, kind, epoch=1, **numbers):
        numbers = {"chunk": 0, "credit": 0, "mark": 0, "collective": 0, **numbers}
        fields = {name: wire.FIRST_NUMBER + number for name, number in numbers.items()}
        is_down = kind in (wire.RESULT, wire.CREDIT)
        sender = 0 if is_down else rank
        header = wire.Weir(kind=kind, epoch=epoch, count=4096, sender=sender, **fields)
        self.add(rank, header / CHUNK if kind <= wire.RESULT else header, is_down)

    def waits(self, folder, last):
        """Once that frame has come, 2 s after the first."""
        (folder / "capture").write_bytes(pcap([*self.frames, (2, last)]))
        jobs = inspect(folder / "capture")["jobs"]
        return [wait["text"] for job in jobs for wait in job["waits"]]


def join(rank, ranks):
    return wire.Join(rank=rank, ranks=ranks, qp=16, tenant="t", job="j", host=f"h{rank}")


@pytest.mark.parametrize(
    "ranks, text",
    [(2, "rank 0 waits for rank 1 to join"), (3, "rank 0 waits for 198.18.0.1 to start the job")],
)
def test_one_link_shows_only_its_own_joins(ranks, text, tmp_path):
    exchange = Exchange()
    exchange.control(0, join(0, ranks))
    assert exchange.waits(tmp_path, exchange.frames[0]) == [text]


def test_a_rank_that_does_not_confirm_its_result_holds_up_credit(tmp_path):
    exchange = Exchange()
    plan = wire.Offer(epoch=1, ranks=2, payload_bytes=1024, lanes=1, window=1)
    for rank in range(2):
        exchange.control(rank, join(rank, 2))
        exchange.control(rank, plan / Raw(bytes(64)), is_down=True)
        exchange.data(rank, wire.CONTRIBUTION)
    for rank in range(2):
        exchange.data(rank, wire.RESULT, credit=1)
    exchange.data(0, wire.ACK, chunk=1, mark=1)
    text = "rank 0 waits for credit for chunk 1 of collective 0, held up by rank 1 (h1)"
    assert exchange.waits(tmp_path, exchange.frames[0]) == [text]


@pytest.mark.parametrize("first_in_next_epoch, is_stuck", [(5, False), (0, True)])
def test_a_change_of_plan_is_no_hang_even_without_control(first_in_next_epoch, is_stuck, tmp_path):
    exchange = Exchange()
    exchange.data(0, wire.CREDIT, credit=1)
    exchange.data(0, wire.CONTRIBUTION, collective=5)
    exchange.data(0, wire.RESULT, epoch=2, collective=first_in_next_epoch)
    text = "rank 0 waits for the result of chunk 0 of collective 5 from 198.18.0.1"
    assert exchange.waits(tmp_path, OTHER_TRAFFIC) == [text] * is_stuck
