"""Where the samples are, and how tests build them and make them seem to be of another release."""

import functools
import json
import struct
import subprocess
from pathlib import Path

from captures import block, option
from harness import BUILD, weir

HERE = Path(__file__).resolve().parent
RELEASES = sorted(HERE.glob("[0-9]*"))
FIRST = HERE / "0.1"
SECTION_BLOCK, COMMENT = 0x0A0D0D0A, 1
OPTIONS_AT = 24
LINK_LIBWEIR = [f"-L{BUILD}", "-lweir", f"-Wl,-rpath,{BUILD}"]


@functools.cache
def release():
    return weir("--version").stdout.strip()


def json_of(*arguments, **options):
    return json.loads(weir(*arguments, "--json", **options).stdout)


def private_key(samples, folder):
    """A copy that only its owner can read, since git keeps no such mode."""
    copy = folder / "throwaway.key"
    copy.touch(0o600)
    copy.write_bytes((samples / copy.name).read_bytes())
    return copy


def compile_c(source, target, *flags):
    command = ["cc", "-std=c99", "-Wall", "-Werror", "-xc", "-", "-xnone", "-o", target, *flags]
    subprocess.run(command, input=source, text=True, check=True)
    return target


def description_in(capture):
    """What the node says of itself in the first section."""
    content, at, text = capture.read_bytes(), OPTIONS_AT, b""
    while (head := struct.unpack_from("<HH", content, at)) != (0, 0):
        code, size = head
        if code == COMMENT:
            text += content[at + 4 :][:size].removeprefix(b"weir:")
        at += 4 + size + -size % 4
    return json.loads(text)


def redescribed(capture, target, **changes):
    """A copy whose description has those changes."""
    content = capture.read_bytes()
    text = json.dumps(description_in(capture) | changes).encode()
    section = content[8:OPTIONS_AT] + option(COMMENT, b"weir:" + text) + bytes(4)
    rest = content[struct.unpack_from("<I", content, 4)[0] :]
    target.write_bytes(block(SECTION_BLOCK, section) + rest)
    return target
