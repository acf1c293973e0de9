"""Compiles the hot kernels for five Radeons, and prints what each costs. Exits with 1 if one misses a target.

It needs no GPU: run scripts/install-radv, and build the target radeon_listings. docs/radeon.md explains the columns.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from bench.radeon_assembly import parse
from bench.radeon_cycles import Wave, Work, hot_loops, weights

ROOT = Path(__file__).resolve().parent.parent


class ReportError(Exception):
    pass


class Family(NamedTuple):
    generation: int
    least_decode_waves: int
    most_per_weight: float | None  # Vector instructions, in decoding Q4_0 and Q4_K.


FAMILIES = {
    "polaris10": Family(8, 4, 3.5),
    "navi10": Family(10, 8, None),
    "navi21": Family(10, 8, 1.5),
    "navi31": Family(11, 8, 1.5),
    "gfx1151": Family(11, 8, 1.5),
}
LEAST_MULTIPLYING = 0.6
LEAST_PREFILL_ROWS = 64


@dataclass(frozen=True)
class Kernel:
    label: str
    untuned: bool
    rows: int
    weight_type: str
    lanes: int
    statistics: dict[str, int]
    work: Work
    outer: Work
    weights: int  # 0 unless it multiplies one token by a matrix.

    @property
    def spills(self) -> int:
        return self.statistics["Spilled SGPRs"] + self.statistics["Spilled VGPRs"]

    @property
    def waves(self) -> int:
        return self.statistics["Subgroups per SIMD"]


def measure(record: dict[str, Any], family: Family) -> Kernel:
    wave = Wave(family.generation, record["wave_size"])
    descriptors = range(*record["matrix_descriptors"]) if record["type"] else range(0)
    bytes_per_weight = record["bytes_per_weight"] if record["type"] and record["rows"] == 1 else 0
    work, outer = hot_loops(parse(record["assembly"]), wave, descriptors, bytes_per_weight)
    if work.products == 0:
        raise ReportError(f"found no multiplication in {record['label']}; see its assembly with --dump")
    return Kernel(
        record["label"].strip(),
        record["untuned"],
        record["rows"],
        record["type"],
        wave.lanes,
        record["statistics"],
        work,
        outer,
        weights(work, bytes_per_weight) if bytes_per_weight else 0,
    )


def misses(kernel: Kernel, family: Family) -> list[str]:
    """Tuning may trade these figures for speed, so its other candidates only have to avoid spills."""
    found = ["spills"] if kernel.spills or kernel.statistics["Scratch size"] else []
    if not kernel.untuned:
        return found
    if kernel.rows == 1 and kernel.waves < family.least_decode_waves:
        found.append(f"waves < {family.least_decode_waves}")
    if kernel.rows == 1 and kernel.weight_type in ("Q4_0", "Q4_K") and family.most_per_weight:
        cost = max(kernel.work.instructions, kernel.work.slots)
        if cost > family.most_per_weight * kernel.weights:
            found.append(f"per weight > {family.most_per_weight}")
    if kernel.rows >= LEAST_PREFILL_ROWS and kernel.work.multiplying < LEAST_MULTIPLYING:
        found.append(f"multiplying < {LEAST_MULTIPLYING:.0%}")
    return found


def table(kernels: Sequence[Kernel], family: Family) -> str:
    heads = "Kernel,Wave,VGPRs,SGPRs,LDS,Waves,Spills,Loop,Weights,Instr/w,Slots/w,Multiplying,Outer,Misses"
    rows = [heads.split(",")]
    for kernel in kernels:
        work, count = kernel.work, kernel.weights
        rows.append(
            [
                kernel.label,
                str(kernel.lanes),
                *(str(kernel.statistics[name]) for name in ("VGPRs", "SGPRs", "LDS size")),
                str(kernel.waves),
                str(kernel.spills),
                f"{'' if work.exact else '~'}{work.instructions}",
                *([str(count), f"{work.instructions / count:.2f}", f"{work.slots / count:.2f}"] if count else [""] * 3),
                f"{work.multiplying:.0%}",
                "" if kernel.outer is work else f"{kernel.outer.multiplying:.0%}",
                ", ".join(misses(kernel, family)),
            ]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:-1], widths[1:]), row[-1]]).rstrip() for row in rows
    )


def driver_environment() -> dict[str, str]:
    unpacked = ROOT / ".tools/radv"
    manifests = [*unpacked.glob("radeon_icd.json"), *Path("/usr/share/vulkan/icd.d").glob("radeon_icd*.json")]
    if not manifests:
        raise ReportError("RADV is not installed; install mesa-vulkan-drivers, and run scripts/install-radv")
    libraries = filter(None, [str(unpacked), os.environ.get("LD_LIBRARY_PATH")])
    return os.environ | {"VK_ICD_FILENAMES": str(manifests[0]), "LD_LIBRARY_PATH": os.pathsep.join(libraries)}


def compile_for(family: str, program: Path, pattern: str, every_choice: bool) -> list[dict[str, Any]]:
    if not program.is_file():
        raise ReportError(f"{program} is missing; run scripts/test once, or: ninja -C build radeon_listings")
    command = [str(program), family, pattern, "all" if every_choice else "untuned"]
    result = subprocess.run(command, env=driver_environment(), capture_output=True, text=True, check=False)
    if result.returncode != 0:
        cause = result.stderr.strip().rpartition("\n")[2]
        raise ReportError(f"cannot compile for {family}: {cause}\n  if Mesa is older than 24, run scripts/install-radv")
    if not result.stdout:
        raise ReportError(f"no kernel matches {pattern}")
    return [json.loads(line) for line in result.stdout.splitlines()]


def dump(records: Sequence[dict[str, Any]], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for record in records:
        name = re.sub(r"[^\w.]+", "-", f"{record['label']} {record['pipeline'].partition('(')[2]}").strip("-")
        (folder / f"{name}.s").write_text(record["assembly"])


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--family", action="append", choices=FAMILIES, help="may be repeated; by default all")
    parser.add_argument("--kernel", default=".", help="a regular expression for the first column: 'matvec.*q4_k'")
    parser.add_argument("--all", action="store_true", help="also the candidates of tuning, and the plainer rungs")
    parser.add_argument("--dump", type=Path, metavar="FOLDER", help="write each kernel's assembly there")
    parser.add_argument("--program", type=Path, default=ROOT / "build/tests/radeon_listings")
    options = parser.parse_args(arguments)
    missed = 0
    try:
        for name in options.family or FAMILIES:
            family = FAMILIES[name]
            records = compile_for(name, options.program, options.kernel, options.all)
            if options.dump:
                dump(records, options.dump / name)
            kernels = [measure(record, family) for record in records]
            print(f"{name}, compiled by {records[0]['driver']}\n{table(kernels, family)}\n", flush=True)
            missed += sum(bool(misses(kernel, family)) for kernel in kernels)
    except (ReportError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    print(f"Kernels that miss a target: {missed}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
