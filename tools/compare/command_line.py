"""The argument parser and the argument types that all programs in this folder share."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from collections.abc import Callable, Sequence
from typing import TypeVar

Value = TypeVar("Value")
Number = TypeVar("Number", int, float)


def new_parser(docstring: str | None, program: str | None = None) -> ArgumentParser:
    """Its --help shows the program's docstring as written."""
    return ArgumentParser(
        program, description=docstring, formatter_class=RawDescriptionHelpFormatter
    )


def positive(kind: Callable[[str], Number]) -> Callable[[str], Number]:
    def number(text: str) -> Number:
        if not kind(text) > 0:
            raise ArgumentTypeError(f"{text} is not above 0")
        return kind(text)

    return number


def one_of(noun: str, names: Sequence[str]) -> Callable[[str], str]:
    """Unlike argparse's `choices`, this also works in a list or a repeated argument."""

    def name(text: str) -> str:
        if text not in names:
            raise ArgumentTypeError(f"no {noun} is named '{text}'; use {', '.join(names)}")
        return text

    return name


def list_of(kind: Callable[[str], Value]) -> Callable[[str], list[Value]]:
    def comma_separated(text: str) -> list[Value]:
        return [kind(word) for word in text.split(",")]

    return comma_separated
