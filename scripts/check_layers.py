"""Checks that each folder of src/ includes only folders of earlier layers, and that only base sees the system."""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Each back end is a folder of its own, such as backends/cpu.
LAYERS = [
    {"base"},
    {"quant"},
    {"formats", "plan"},
    {"models", "device", "text"},
    {"gpu"},
    {"backends", "placement", "convert", "system"},
    {"verify", "store"},
    {"tuning"},
    {"engine", "doctor"},
    {"server"},
    {"cli"},
]
LAYER_OF = {folder: number for number, folders in enumerate(LAYERS) for folder in folders}

# Outside base, any other header in angle brackets is taken for the operating system's.
PORTABLE_HEADER = re.compile(
    r"""(?!csignal$)[a-z_]+                                       # the C++ library
      | (boost|CL|CLI|curl|fmt|nlohmann|openssl|spdlog|spirv|vulkan)/.+
      | (histedit|pcre2|utf8proc|volk)\.[ch]
      | (\w+intrin|arm_neon|cpuid)\.h                             # the compiler's""",
    re.VERBOSE,
)
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')
SOURCE_SUFFIXES = {".c", ".cpp", ".h", ".inc"}


def folder_of(path: Path) -> Path:
    return Path(*path.parts[: 2 if path.parts[0] == "backends" else 1])


def objection(source: Path, included: str, in_brackets: bool) -> str | None:
    """Why `source`, a path below src/, may not include `included`."""
    header = Path(included)
    ours, theirs = source.parts[0], header.parts[0]
    if ".." in header.parts or header.is_absolute():
        return "name it from src/"
    if theirs in LAYER_OF:
        if LAYER_OF[theirs] >= LAYER_OF[ours] and folder_of(header) != folder_of(source):
            return f"{folder_of(header)} is not in an earlier layer than {folder_of(source)}"
    elif in_brackets and ours != "base" and not PORTABLE_HEADER.fullmatch(included):
        return "only base may include the operating system's headers; list a new library in PORTABLE_HEADER"
    return None


def findings(src: Path, file: Path) -> Iterator[str]:
    source = file.relative_to(src)
    if source.parts[0] not in LAYER_OF:
        yield f"{file}: its folder is in no layer"
        return
    for number, line in enumerate(file.read_text(encoding="utf-8-sig").splitlines(), start=1):
        if (include := INCLUDE.match(line)) and (reason := objection(source, include[2], include[1] == "<")):
            yield f"{file}:{number}: {include[2]}: {reason}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("src", type=Path)
    src = parser.parse_args().src
    files = sorted(path for path in src.rglob("*") if path.suffix in SOURCE_SUFFIXES)
    if not files:
        sys.exit(f"error: there are no sources in {src}")
    if found := [finding for file in files for finding in findings(src, file)]:
        sys.exit("\n".join(found))
    print(f"The includes of {len(files)} files keep the order of the layers.")


if __name__ == "__main__":
    main()
