"""Tunes libraries for each of many cases, and has them take turns, in as few launches as it can."""

from __future__ import annotations

import statistics
import sys
from collections import defaultdict
from dataclasses import dataclass, replace

from contenders import Case
from libraries import Library, Timing
from rounds import FINALISTS, numbered_rounds

# Larger tensors try only the settings that did best at the largest size up to this.
LARGEST_TRIED_BY_ALL = 32 << 20
TRIAL_SECONDS = 0.1
ROUND_SECONDS = 0.25
MOST_ITERATIONS = 5000


@dataclass(frozen=True)
class Result:
    """Each time is the median over the rounds, in microseconds."""

    library: str
    is_baseline: bool
    collective: str
    ranks: int
    size: int
    idle_microseconds: int
    setting: str
    time: float  # by the sweep's statistic
    p99: float
    rounds: list[float]


class Entrant:
    """One library's settings, and all that it has measured."""

    def __init__(
        self, library: Library, cases: list[Case], statistic: str, most_iterations: int
    ) -> None:
        self.library = library
        self.statistic = statistic
        self.most_iterations = most_iterations
        self.choice = {case: next(iter(library.settings)) for case in cases}
        self.trials: dict[Case, dict[str, list[float]]] = {case: {} for case in cases}
        self.rounds: dict[Case, list[Timing]] = {case: [] for case in cases}

    def expected_microseconds(self, case: Case) -> float:
        known = [min(times) for times in self.trials[case].values()]
        known += [timing.mean for timing in self.rounds[case]]
        # At first, a guess at a slow library.
        return case.idle_microseconds + min(known, default=case.ranks * (100 + case.size / 2000))

    def launch(self, setting: str, cases: list[Case], is_trial: bool) -> list[Timing]:
        """Sizes each loop to a fixed time, but a round runs at least the case's iterations."""
        loops = []
        for case in cases:
            seconds, least = (TRIAL_SECONDS, 2) if is_trial else (ROUND_SECONDS, case.iterations)
            fitting = int(seconds * 1e6 / self.expected_microseconds(case))
            loops.append(replace(case, iterations=max(least, min(fitting, self.most_iterations))))
        return self.library.settings[setting](loops)

    def try_out(self, settings: dict[Case, list[str]]) -> None:
        for setting in self.library.settings:
            if cases := [case for case in settings if setting in settings[case]]:
                for case, timing in zip(cases, self.launch(setting, cases, is_trial=True)):
                    time = getattr(timing, self.statistic)
                    self.trials[case].setdefault(setting, []).append(time)

    def ranking(self, case: Case, settings: list[str]) -> list[str]:
        return sorted(settings, key=lambda name: statistics.median(self.trials[case][name]))

    def tune(self) -> None:
        """The quickest few get two more runs, so that one noisy run does not decide."""
        everything = list(self.library.settings)
        small = [case for case in self.choice if case.size <= LARGEST_TRIED_BY_ALL]
        largest = max(small, key=lambda case: case.size, default=None)
        if largest is None or largest.size < LARGEST_TRIED_BY_ALL // 2:
            small = list(self.choice)
        self.try_out({case: everything for case in small})
        finalists = {
            case: self.ranking(case if case in small else largest or case, everything)[:FINALISTS]
            for case in self.choice
        }
        for _ in range(2):
            self.try_out(finalists)
        self.choice = {case: self.ranking(case, finalists[case])[0] for case in finalists}

    def take_turn(self) -> None:
        by_setting = defaultdict(list)
        for case, setting in self.choice.items():
            by_setting[setting].append(case)
        for setting, cases in by_setting.items():
            for case, timing in zip(cases, self.launch(setting, cases, is_trial=False)):
                self.rounds[case].append(timing)

    def result(self, case: Case) -> Result:
        times = [getattr(timing, self.statistic) for timing in self.rounds[case]]
        return Result(
            self.library.name,
            self.library.is_baseline,
            case.collective,
            case.ranks,
            case.size,
            case.idle_microseconds,
            self.choice[case],
            statistics.median(times),
            statistics.median(timing.p99 for timing in self.rounds[case]),
            times,
        )


def sweep(
    field: list[Library],
    cases: list[Case],
    statistic: str,
    *,
    rounds: int,
    tune: bool,
    most_iterations: int = MOST_ITERATIONS,
) -> list[list[Result]]:
    """For each case, each library's result, by the "mean" or "median" of a loop's calls."""
    entrants = [Entrant(library, cases, statistic, most_iterations) for library in field]
    for entrant in entrants if tune else []:
        print(f"tuning {entrant.library.name}", file=sys.stderr)
        entrant.tune()
    for _ in numbered_rounds(rounds):
        for entrant in entrants:
            entrant.take_turn()
    return [[entrant.result(case) for entrant in entrants] for case in cases]
