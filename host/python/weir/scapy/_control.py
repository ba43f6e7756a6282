"""Control messages. Each is a Control layer, and then the layer of its type."""

from __future__ import annotations

from typing import Any

from scapy.fields import (
    ByteEnumField,
    ByteField,
    ConditionalField,
    FieldLenField,
    IntField,
    IPField,
    LongField,
    MACField,
    ShortField,
    XIntField,
    XLongField,
)
from scapy.packet import Packet, Raw, bind_top_down

from . import _names as names
from ._fields import (
    BlamedField,
    Layer,
    RanksField,
    RecordsField,
    TextField,
    TrailingByteField,
    given,
    whole_or_raw,
)

__all__ = [
    *("Control", "BODIES", "Fill", "Seat", "Tree", "Child"),
    *("Join", "Accept", "Alive", "Leave", "Wait", "Offer", "Run", "End", "Gone", "Report"),
    *("Relay", "Install", "Lease", "Installed", "Activity", "Standby", "Survivors"),
]


def epoch(prefix: str = "") -> list[Any]:
    return [IntField(f"{prefix}epoch", 0), ShortField(f"{prefix}controller", 0)]


def address(prefix: str = "") -> list[Any]:
    return [
        MACField(f"{prefix}mac", "00:00:00:00:00:00"),
        IPField(f"{prefix}ip", "0.0.0.0"),
        IntField(f"{prefix}qp", 0),
    ]


def records(name: str, record: type[Packet], count: str) -> list[Any]:
    return [FieldLenField(count, None, count_of=name), RecordsField(name, record, count)]


POSITION = [LongField("collective", 0), LongField("chunk", 0)]
PLAN = [
    *epoch(),
    ShortField("ranks", 0),
    ShortField("payload_bytes", 0),
    ShortField("lanes", 0),
    ShortField("window", 0),
    ByteEnumField("aggregators", 1, names.AGGREGATORS),
    ByteEnumField("reason", 0, names.DETOURS),
    ByteEnumField("flow_control", 0, names.FLOW_CONTROLS),
]
FLAT = [ShortField("flat_lanes", 0), LongField("flat_below", 0), LongField("flat_below_widened", 0)]
FAILURE = [ByteEnumField("cause", 0, names.CAUSES), LongField("first_failed", 0), TextField("text")]
VERDICT = [
    IntField("round", 0),
    LongField("finished_by_all", 0),
    ByteField("have_joined", 0),
    RanksField("survivors"),
]


def planned_features(*more: Any) -> list[Any]:
    """A plan's last fields, which all follow the features or are all absent."""
    rest = [
        ByteEnumField("congestion_control", 0, names.CONGESTION_CONTROLS),
        ByteField("upper_hops", 0),
        ByteField("has_consecutive_subtrees", 0),
        *more,
    ]
    return [
        TrailingByteField("features", sum(field.sz for field in rest)),
        *(ConditionalField(field, lambda plan: plan.features is not None) for field in rest),
    ]


class Fill(Raw):
    """The zeros that bring an Offer or an Accept to a whole chunk."""

    name = "Fill"


class Filled(Layer):
    def default_payload_class(self, rest: bytes) -> Any:
        return Raw if any(rest) else Fill


class Seat(Layer):
    fields_desc = [*address(), ByteField("is_root", 0)]


class Tree(Layer):
    fields_desc = [ShortField("node", 0), ShortField("lanes", 0), IntField("qp", 0)]


class Child(Layer):
    fields_desc = [*address(), ShortField("rank", 0), ByteEnumField("kind", 0, names.CHILD_KINDS)]


class Join(Layer):
    fields_desc = [
        ShortField("rank", 0),
        ShortField("ranks", 0),
        ShortField("mtu", 1500),
        IntField("qp", 0),
        IntField("highest_epoch", 0),
        TextField("tenant"),
        TextField("job"),
        TextField("host"),
        ByteEnumField("aggregators", 0, names.AGGREGATORS),
        ByteField("has_slots", 0),
        ShortField("seats_known", 0),
        *epoch("first_"),
        *epoch("latest_"),
        ByteField("has_started", 0),
        ByteEnumField("stages", 0, names.STAGES),
        TrailingByteField("features"),
    ]


class Accept(Filled):
    fields_desc = [XIntField("plan_hash", 0), *POSITION]


class Alive(Layer):
    """It has no fields."""


class Activity(Layer):
    fields_desc = [
        ByteField(name, 0) for name in "is_idle needs_order lacks_room has_slots is_crowded".split()
    ]


class Leave(Layer):
    fields_desc = [
        ByteEnumField("reason", 0, names.DEPARTURES),
        LongField("done", 0),
        LongField("timed_out", 0),
        ByteEnumField("cause", 0, names.CAUSES),
        TextField("text"),
        BlamedField(),
        TrailingByteField("stands_by"),
    ]


class Standby(Layer):
    fields_desc = [
        *VERDICT,
        IntField("vote_round", 0),
        LongField("finished", 0),
        ByteField("has_joined", 0),
        RanksField("unawaited"),
    ]


class Survivors(Layer):
    fields_desc = [*VERDICT, RanksField("lost")]


class Wait(Layer):
    """It has no fields."""


class Offer(Filled):
    fields_desc = [
        *PLAN,
        IntField("qp", 0),
        ShortField("first_seat", 0),
        *records("seats", Seat, "seat_count"),
        *epoch("first_"),
        ByteField("may_change", 0),
        *records("trees", Tree, "tree_count"),
        ByteField("is_staged", 0),
        *FLAT,
        ByteField("is_deep", 0),
        *planned_features(IntField("incast_nanoseconds", 0)),
    ]


class Run(Layer):
    fields_desc = [*epoch(), *POSITION]


class End(Layer):
    fields_desc = [*FAILURE, RanksField("departed"), ByteField("is_halted", 0), BlamedField()]


class Gone(Layer):
    fields_desc = [*FAILURE, ByteField("is_forgotten", 0), BlamedField()]


class Report(Layer):
    fields_desc = [
        LongField("collectives_agreed", 0),
        ByteField("is_pending", 0),
        ByteField("has_been_reproducible", 0),
        IntField("chunks_granted", 0),
        RanksField("uncalled"),
        RanksField("laggards"),
    ]


class Relay(Layer):
    fields_desc = End.fields_desc


class Install(Layer):
    fields_desc = [
        *PLAN,
        TextField("tenant"),
        ShortField("total_children", 0),
        ShortField("first_child", 0),
        ShortField("first_lane", 0),
        ShortField("vertex_lanes", 0),
        ByteField("has_parent", 0),
        *given("has_parent", address("parent_")),
        *records("children", Child, "child_count"),
        XIntField("layout_hash", 0),
        *FLAT,
        *planned_features(),
    ]


class Lease(Layer):
    fields_desc = [
        *epoch(),
        ShortField("first_lane", 0),
        ByteEnumField("order", 0, names.ORDERS),
        *POSITION,
        RanksField("departed"),
        ShortField("vertices", 1),
        ByteField("has_failed", 0),
    ]


class Installed(Layer):
    fields_desc = [
        *epoch(),
        ShortField("first_lane", 0),
        ByteEnumField("state", 0, names.STATES),
        ShortField("children_known", 0),
        IntField("highest_epoch", 0),
        *Report.fields_desc,
        ByteField("has_dispute", 0),
        *given("has_dispute", FAILURE),
        ByteField("has_heard_all", 0),
    ]


BODIES: dict[int, type[Packet]] = {
    number: globals()[name] for number, name in names.MESSAGES.items()
}


class Control(Layer):
    fields_desc = [ByteEnumField("message", 0, names.MESSAGES), XLongField("token", 0)]

    def do_dissect_payload(self, body: bytes) -> None:
        # Even with no bytes left, so that `Alive in frame` holds.
        self.add_payload(whole_or_raw(BODIES.get(self.message, Raw), body))

    def mysummary(self) -> Any:
        return self.sprintf("Control token=%Control.token%")


for _number, _body in BODIES.items():
    bind_top_down(Control, _body, message=_number)
