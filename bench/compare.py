"""Runs `candor bench` and a peer's llama-bench in turn, and prints how they compare.

Everything after -- goes to both, for example: --peer PATH -- -m MODEL -p 512 -n 128 -t 8 -fa 1 -r 1
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


class ComparisonError(Exception):
    pass


class Case(NamedTuple):
    model: str
    test: str
    threads: int

    def __str__(self) -> str:
        return f"{self.test} on {self.threads} threads with {self.model}"


@dataclass(frozen=True)
class Program:
    name: str
    command: list[str]
    environment: dict[str, str]


@dataclass(frozen=True)
class Run:
    tokens_per_second: dict[Case, float]
    peak_resident_kib: int


def parse_speeds(name: str, output: str) -> dict[Case, float]:
    speeds: dict[Case, float] = {}
    try:
        for row in json.loads(output):
            test = "+".join(
                f"{kind}{row[field]}" for kind, field in (("pp", "n_prompt"), ("tg", "n_gen")) if row[field]
            )
            if row.get("n_depth"):
                test += f" @ d{row['n_depth']}"
            case = Case(Path(row["model_filename"]).name, test, row["n_threads"])
            if case in speeds:
                raise ComparisonError(f"{name} measured {case} twice; only -m, -p, -n, -d and -t may be lists")
            if not row["avg_ts"] > 0:
                raise ComparisonError(f"{name} reports {row['avg_ts']} tokens a second for {case}")
            speeds[case] = row["avg_ts"]
    except (ValueError, KeyError, TypeError) as error:
        raise ComparisonError(f"{name} did not print llama-bench's JSON ({error!r}): {output[:200]!r}") from error
    if not speeds:
        raise ComparisonError(f"{name} measured nothing")
    return speeds


def measure(program: Program) -> Run:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+", errors="replace") as log:
        try:
            process = subprocess.Popen(
                [*program.command, "-o", "json"],
                env=os.environ | program.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=log,
            )
        except OSError as error:
            raise ComparisonError(f"cannot run {program.command[0]}: {error.strerror}") from error
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        log.seek(0)
        if process.returncode != 0:
            ending = "".join(log.readlines()[-10:])
            raise ComparisonError(f"{shlex.join(program.command)} ended with status {process.returncode}\n{ending}")
        return Run(parse_speeds(program.name, output.read()), usage.ru_maxrss)


def alternate(candor: Program, peer: Program, rounds: int) -> list[tuple[Run, Run]]:
    """Who goes first changes each round, so that a machine that drifts favours neither."""
    results: list[tuple[Run, Run]] = []
    for number in range(rounds):
        runs = {}
        for program in (candor, peer) if number % 2 == 0 else (peer, candor):
            runs[program.name] = run = measure(program)
            speeds = ", ".join(f"{case.test} {speed:.2f}" for case, speed in run.tokens_per_second.items())
            print(f"round {number + 1} of {rounds}, {program.name}: {speeds}", file=sys.stderr)
        ours, theirs = runs[candor.name], runs[peer.name]
        if unmatched := ours.tokens_per_second.keys() ^ theirs.tokens_per_second.keys():
            cases = "; ".join(sorted(map(str, unmatched)))
            raise ComparisonError(f"only one program measured {cases}\n  give both the same -p, -n, -d and -t")
        results.append((ours, theirs))
    return results


def summary(values: Sequence[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def report(results: Sequence[tuple[Run, Run]]) -> str:
    rows = [["model", "test", "threads", "Candor t/s", "peer t/s", "ratio"]]
    for case in results[0][0].tokens_per_second:
        ours = [run.tokens_per_second[case] for run, _ in results]
        theirs = [run.tokens_per_second[case] for _, run in results]
        ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
        rows.append([case.model, case.test, str(case.threads), summary(ours), summary(theirs), summary(ratios)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]
    our_mib, their_mib = (max(run.peak_resident_kib for run in side) // 1024 for side in zip(*results, strict=True))
    return "\n".join(
        [
            *lines,
            "",
            f"Median (lowest to highest) over the rounds: {len(results)}. A ratio is Candor / peer within one round.",
            f"Peak resident memory: Candor {our_mib} MiB, peer {their_mib} MiB.",
        ]
    )


def assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name, value


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.compare", description=__doc__)
    parser.add_argument("--peer", required=True, metavar="PATH", help="the peer's llama-bench")
    built = str(Path(__file__).parents[1] / "build/candor")
    parser.add_argument("--candor", default=built, metavar="PATH", help="default: build/candor")
    parser.add_argument("--rounds", type=int, default=3, help="default: 3")
    for side in ("candor", "peer"):
        parser.add_argument(
            f"--{side}-args", type=shlex.split, default=[], metavar="ARGS", help=f"as in --{side}-args='--device cpu'"
        )
        parser.add_argument(f"--{side}-env", type=assignment, action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("both", nargs="+", metavar="ARG", help="llama-bench's flags, after --")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")

    candor = Program("Candor", [options.candor, "bench", *options.both, *options.candor_args], dict(options.candor_env))
    peer = Program("peer", [options.peer, *options.both, *options.peer_args], dict(options.peer_env))
    try:
        print(report(alternate(candor, peer, options.rounds)))
    except ComparisonError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
