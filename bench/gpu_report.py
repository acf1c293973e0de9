"""Checks a GPU, runs the kernel tests and the benchmarks on it, and writes one file. It uses no network.

`scripts/gpu-report --prepare` installs and builds what it needs.
"""

import argparse
import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from bench.shapes import SHAPES

ROOT = Path(__file__).parents[1]
FORMAT = 1
# Between the interrupt that ends a part and the kill, and again before a process that the driver holds is left behind.
GRACE_SECONDS = 2.0
# The 7B has the shape that llama.cpp's Vulkan results are collected for.
LARGE_SHAPE, LARGE_SHAPE_BYTES = "llama2-7b", 6 << 30

Json = dict[str, Any]


class ReportError(Exception):
    pass


@dataclass(frozen=True)
class Part:
    name: str
    weight: float  # Its claim on the time. What one part leaves goes to those after it.
    command: Sequence[object]
    read: Callable[[str], object]  # Of its standard output, which may have been cut short.
    environment: dict[str, str] = field(default_factory=dict)
    needs: Path | None = None
    answers: tuple[int, ...] = (0,)  # The exit statuses that are no failure.


def read_json(output: str) -> object:
    try:
        return json.loads(output)
    except ValueError:
        return None


def read_rows(output: str) -> list[Json]:
    return [row for line in output.splitlines() if isinstance(row := read_json(line), dict)]


def read_tests(output: str) -> Json:
    def named(outcome: str) -> list[str]:
        return re.findall(rf"^\[ +{outcome} +\] ([^\s,]+).* \(\d+ ms\)$", output, re.MULTILINE)

    planned = re.search(r"Running (\d+) tests?", output)
    failed = named("FAILED")
    return {
        "planned": int(planned[1]) if planned else None,
        "passed": len(named("OK")),
        "skipped": len(named("SKIPPED")),
        "failed": failed,
        "last_started": next(reversed(re.findall(r"^\[ RUN +\] (\S+)", output, re.MULTILINE)), None),
        "failures": re.findall(r"^.*: Failure\n(?:(?!\[).*\n){0,8}", output, re.MULTILINE)[:50],
    }


def run(part: Part, seconds: float, environment: dict[str, str]) -> Json:
    """Returns within `seconds`, whatever the command does."""
    result: Json = {
        "name": part.name,
        "command": shlex.join(map(str, part.command)),
        "limit_seconds": round(seconds, 1),
    }
    if part.needs and not part.needs.exists():
        return result | {"outcome": "not run", "seconds": 0, "result": None, "log": "its model was not made"}
    started = time.monotonic()
    grace = min(GRACE_SECONDS, seconds / 8)  # A short limit, too, is mostly for the work.
    with (
        tempfile.TemporaryFile("w+", errors="replace") as output,
        tempfile.TemporaryFile("w+", errors="replace") as log,
    ):
        try:
            process = subprocess.Popen(
                [str(word) for word in part.command],
                env=os.environ | environment | part.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=log,
                start_new_session=True,
            )
        except OSError as error:
            return result | {"outcome": "failed", "seconds": 0, "result": None, "log": str(error)}
        try:
            status = process.wait(seconds - 2 * grace)
            result |= {"outcome": "ok" if status in part.answers else "failed", "status": status}
        except subprocess.TimeoutExpired:
            result["outcome"] = "out of time"
        finally:
            for ending in (signal.SIGINT, signal.SIGKILL):
                if process.poll() is None:
                    os.killpg(process.pid, ending)
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        process.wait(grace)
        output.seek(0)
        log.seek(0)
        return result | {
            "seconds": round(time.monotonic() - started, 1),
            "result": part.read(output.read()),
            "log": log.read()[-8000:],
        }


def choose_device(candor: Path, wanted: str | None) -> Json:
    listing = run(Part("devices", 1, [candor, "devices", "--json"], read_json), 30, {})
    if listing["result"] is None:
        raise ReportError(f"`candor devices` did not answer ({listing['outcome']})\n{listing['log']}")
    gpus: list[Json] = [device for device in listing["result"]["devices"] if device["kind"].endswith("GPU")]
    names = ", ".join(f"{gpu['id']} ({gpu['kind']})" for gpu in gpus) or "none"
    if wanted:
        choices = [gpu for gpu in gpus if gpu["id"] == wanted.lower()]
    else:
        choices = [gpu for kind in ("discrete GPU", "integrated GPU") for gpu in gpus if gpu["kind"] == kind]
    if choices:
        return choices[0]
    cause = f"there is no GPU {wanted!r}" if wanted else "there is no real GPU"
    advice = [*listing["result"]["problems"], "`candor doctor` says why; --device names a software GPU"]
    raise ReportError("\n  ".join([f"{cause}; Vulkan has: {names}", *advice]))


def plan(options: argparse.Namespace, device: Json, folder: Path) -> list[Part]:
    candor = options.build / "candor"
    on_device = ["--device", device["id"]]
    # In a random order, so that tests that run out of time are still a sample of all.
    tests = [options.build / "tests/vulkan_test", "--gtest_shuffle", f"--gtest_filter={options.tests}"]
    parts = [
        Part("doctor", 10, [candor, "doctor", "--json"], read_json, answers=(0, 1)),
        Part("verify", 50, [candor, "verify", *on_device, "-ub", min(options.prompt, 512), "--json"], read_json),
        Part("kernel tests", 130, tests, read_tests, {"CANDOR_TEST_DEVICE": device["id"]}),
    ]
    roomy = (device["free_bytes"] or device["total_bytes"] or 0) >= LARGE_SHAPE_BYTES
    for shape in dict.fromkeys(options.shape or ["qwen2.5-1.5b", *[LARGE_SHAPE] * roomy]):
        model = folder / f"{shape}.gguf"
        # Generation is slow on a small GPU, and the deep tests come last so that they are what a deadline cuts.
        depths = f"0,{options.depth}" if options.depth and shape != LARGE_SHAPE else "0"
        both = ["-m", model, "-p", options.prompt, "-n", options.generated, "-d", depths, "-r", 2, "-o", "jsonl"]
        parts += [
            Part(f"make {shape}", 20, [sys.executable, "-m", "bench.make_model", shape, model], lambda _: None),
            Part(f"bench {shape}", 80, [candor, "bench", *both, *on_device, "--profile"], read_rows, needs=model),
        ]
        if options.peer:
            command = [options.peer, *both, "-ngl", 99, "-fa", 1, *options.peer_args]
            parts.append(Part(f"peer {shape}", 50, command, read_rows, needs=model))
    return parts


def speeds(results: Sequence[Json]) -> list[Json]:
    rows: dict[tuple[str, str], Json] = {}
    for result in results:
        side, _, shape = result["name"].partition(" ")
        for row in (result["result"] or []) if side in ("bench", "peer") else []:
            test = f"pp{row['n_prompt']}" if row.get("n_prompt") else f"tg{row.get('n_gen')}"
            test += f" @ d{row['n_depth']}" if row.get("n_depth") else ""
            entry = rows.setdefault((shape, test), {"model": shape, "test": test, "candor_ts": None, "peer_ts": None})
            entry["candor_ts" if side == "bench" else "peer_ts"] = row.get("avg_ts")
    for row in rows.values():
        row["ratio"] = row["candor_ts"] / row["peer_ts"] if row["candor_ts"] and row["peer_ts"] else None
    return list(rows.values())


def write(path: Path, report: Json, folder: Path) -> None:
    """Without the paths that name its user."""
    text = json.dumps(report, indent=2)
    for place, name in ((folder, "TEMPORARY"), (ROOT, "CANDOR"), (Path.home(), "HOME")):
        if place != place.parent:
            text = text.replace(json.dumps(f"{place}/")[1:-1], f"{name}/")
    try:
        path.write_text(text + "\n")
    except OSError as error:
        raise ReportError(f"cannot write {path}: {error.strerror}") from error


def make_report(options: argparse.Namespace) -> Json:
    end = time.monotonic() + options.seconds
    for program in ("candor", "tests/vulkan_test"):
        if not (options.build / program).exists():
            raise ReportError(f"{options.build / program} is not built\n  run scripts/gpu-report --prepare once")
    if options.peer and not os.access(options.peer, os.X_OK):
        raise ReportError(f"{options.peer} is not a program")
    device = choose_device(options.build / "candor", options.device)
    print(f"{device['name']} ({device['detail']}), for at most {options.seconds:.0f} s", file=sys.stderr)
    report: Json = {
        "format": FORMAT,
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "device": device,
        "is_real_gpu": device["kind"] != "software GPU",
        "is_finished": False,
        "speeds": [],
        "parts": [],
    }
    # Beside the build, because /tmp is often memory. Candor's folder is new, so the report sees a first load.
    with tempfile.TemporaryDirectory(prefix="gpu-report-", dir=options.build) as name:
        folder = Path(name)
        environment = {"CANDOR_HOME": str(folder / "home"), "PYTHONPATH": str(ROOT)}
        parts = plan(options, device, folder)
        for index, part in enumerate(parts):
            write(options.output, report, folder)  # What is known survives a GPU that takes the machine down.
            share = part.weight / sum(later.weight for later in parts[index:])
            result = run(part, share * max(end - time.monotonic(), 0), environment)
            print(f"{part.name:<24}{result['outcome']:<13}{result['seconds']:6.1f} s", file=sys.stderr)
            report["parts"].append(result)
            report["speeds"] = speeds(report["parts"])
        report["is_finished"] = True
        write(options.output, report, folder)
    return report


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/gpu-report", description=__doc__)
    add = parser.add_argument
    add("-o", "--output", type=Path, default=Path("gpu-report.json"), metavar="FILE", help="default: %(default)s")
    add("--device", metavar="ID", help="as in vulkan0; default: the first real GPU, a discrete one if there is one")
    add("--peer", type=lambda path: Path(path).absolute(), metavar="PATH", help="a llama-bench built for Vulkan")
    add("--peer-args", type=shlex.split, default=[], metavar="ARGS", help="as in --peer-args='-dev Vulkan1'")
    add("--seconds", type=float, default=465, help="for the whole; default: %(default)s")
    add("--shape", action="append", choices=SHAPES, help=f"default: qwen2.5-1.5b, and {LARGE_SHAPE} with 6 GiB free")
    add("--tests", default="*", metavar="FILTER", help="the kernel tests to run, as GoogleTest takes it")
    add("-p", dest="prompt", type=int, default=512, metavar="N", help="tokens of a prompt; default: %(default)s")
    add("-n", dest="generated", type=int, default=128, metavar="N", help="tokens generated; default: %(default)s")
    add("-d", dest="depth", type=int, default=8192, metavar="N", help="of the deep tests, or 0; default: %(default)s")
    add("--build", type=lambda path: Path(path).absolute(), default=ROOT / "build", metavar="FOLDER")
    options = parser.parse_args()
    if not (0 < options.seconds < 1e6 and options.prompt > 0 and options.generated > 0 and options.depth >= 0):
        parser.error("--seconds, -p and -n must be above 0, and -d not below it")
    try:
        report = make_report(options)
    except (ReportError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)

    for row in report["speeds"]:
        ours, theirs = ("unknown" if row[key] is None else f"{row[key]:.2f}" for key in ("candor_ts", "peer_ts"))
        beside = f", the peer {theirs}" * bool(options.peer) + (f": {row['ratio']:.2f}x" if row["ratio"] else "")
        print(f"{row['model']:<16}{row['test']:<16}{ours} t/s{beside}")
    print(f"The report is {options.output}")
    if unfinished := [f"{part['name']} ({part['outcome']})" for part in report["parts"] if part["outcome"] != "ok"]:
        sys.exit(f"error: not every part passed: {', '.join(unfinished)}\n  the report has what each of them printed")


if __name__ == "__main__":
    main()
