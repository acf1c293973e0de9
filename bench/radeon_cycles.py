"""What a kernel's inner loop costs a Radeon's vector units. docs/radeon.md has the method and the sources."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from bench.radeon_assembly import Instruction, Listing, Loop, Operation, Pass, constant, loops, one_pass, registers


class Wave(NamedTuple):
    generation: int  # 8 for Polaris, 10 for RDNA 1 and 2, 11 for RDNA 3.
    lanes: int


@dataclass(frozen=True)
class Work:
    """One lane's, in one pass. A slot is the time of an ordinary instruction that is issued alone."""

    instructions: int
    slots: float
    multiplying_slots: float
    products: float
    matrix_bytes: int
    exact: bool  # False if a loop within it was counted once, for want of its count.

    @property
    def multiplying(self) -> float:
        return self.multiplying_slots / self.slots


_TRANSCENDENTAL = re.compile(r"v_(exp|log|rcp|rsq|sqrt|sin|cos)_")
_QUARTER_RATE = re.compile(r"v_(mul_(lo|hi)_[iu]32$|mad_[iu]64_)")
_HALF_RATE = re.compile(r"v_(lshl|lshr|ashr)(rev)?_[bi]64|v_cmpx?_\w+_[iu]64")
# RDNA 3 gives each half of a wave of 64 one of its two ALUs for these.
_ON_BOTH_ALUS = re.compile(r"v_(fma|fmac|fmaak|fmamk|mul|add|sub|subrev|min|max)_f(16|32)|v_(mov|cndmask)_b32|v_dot2")


def slots(instruction: Instruction, wave: Wave) -> float:
    name = instruction[0].name
    if name.startswith("v_wmma"):
        return (16 if name.endswith("iu4") else 32) * 32 / wave.lanes
    if name.endswith("_f64") or "_f64_" in name:
        return 16
    if _QUARTER_RATE.match(name) or (wave.generation == 8 and (name == "v_fma_f32" or _TRANSCENDENTAL.match(name))):
        return 4
    if _HALF_RATE.match(name):
        return 2
    return 0.5 if wave == Wave(11, 64) and _ON_BOTH_ALUS.match(name) else 1


def _products(name: str, wave: Wave) -> float:
    """Of an operation that multiplies and adds; else 0."""
    name = name.replace("v_dual_", "v_")
    if name.startswith("v_wmma"):
        return 16**3 / wave.lanes
    if dot := re.match(r"v_dot(\d)", name):
        return int(dot[1])
    if re.fullmatch(r"v_pk_(fma|fmac|mad)_[fiu]16", name):
        return 2
    return 1 if re.fullmatch(r"v_(fmac?|mac|mad)(_legacy)?_f(16|32)|v_(fma|mad)_mix\w+", name) else 0


def _loaded_bytes(name: str) -> int:
    load = re.fullmatch(r"(?:buffer|global)_load_(\w+)", name)
    if not load:
        return 0
    if words := re.fullmatch(r"dword(?:x(\d))?", load[1]):
        return 4 * int(words[1] or 1)
    if bits := re.search(r"(?:^|_)[biu](\d+)$", load[1]):
        return int(bits[1]) // 8
    return 2 if "short" in load[1] else 1


def _may_read_matrix(listing: Listing, index: int, matrix_descriptors: range) -> bool:
    """False if the load's descriptor is known to come from another binding."""
    descriptor = next((source for source in listing.instructions[index][0].sources if source[0] == "s"), "")
    register = next(registers(descriptor))
    for (name, result, sources), *_ in reversed(listing.instructions[:index]):
        if register not in registers(result):
            continue
        if name.startswith("s_mov_b") and sources:
            register = next(registers(sources[0]))
            continue
        offsets = [constant(source) for source in sources[1:]]
        if name.startswith("s_load") and None not in offsets:
            return sum(offset or 0 for offset in offsets) in matrix_descriptors
        break
    return True


def _work(listing: Listing, walk: Pass, wave: Wave, matrix_descriptors: range) -> Work:
    instructions, matrix_bytes = 0, 0
    all_slots, lone_products = 0.0, 0.0
    # By the products of one operation, which tells the kinds of multiplier apart.
    products_by_kind: dict[float, float] = {}
    slots_by_kind: dict[float, float] = {}
    addends: set[str] = set()

    def accumulates(operation: Operation) -> bool:
        """A sum is added to once. What is added to many products is an offset, so those only decode weights."""
        addend = operation.sources[2] if len(operation.sources) > 2 else ""
        first_use = addend not in addends
        addends.add(addend)
        return addend.startswith("v") and first_use

    for index, times in Counter(walk.indices).items():
        instruction = listing.instructions[index]
        loaded = _loaded_bytes(instruction[0].name)
        if loaded and _may_read_matrix(listing, index, matrix_descriptors):
            matrix_bytes += times * loaded
        cost = times * slots(instruction, wave) if instruction[0].name.startswith("v_") else 0
        instructions += times if cost else 0
        all_slots += cost
        for operation in instruction:
            kind = _products(operation.name, wave)
            if kind > 2 or (kind and ("dot" in operation.name or accumulates(operation))):
                products_by_kind[kind] = products_by_kind.get(kind, 0) + times * kind
                slots_by_kind[kind] = slots_by_kind.get(kind, 0) + cost / len(instruction)
            elif product := re.fullmatch(r"v_(dual_|(pk_))?mul_f(16|32)", operation.name):
                lone_products += times * (2 if product[2] else 1)
            addends.difference_update(registers(operation.result))

    # Beside dot products or matrix instructions, plain multiplications apply scales.
    main_kind = max(products_by_kind, key=lambda kind: products_by_kind[kind], default=0)
    products = products_by_kind.get(main_kind, 0) + (lone_products if 0 < main_kind <= 2 else 0)
    return Work(instructions, all_slots, slots_by_kind.get(main_kind, 0), products, matrix_bytes, walk.exact)


def hot_loops(
    listing: Listing, wave: Wave, matrix_descriptors: range, bytes_per_weight: float = 0
) -> tuple[Work, Work]:
    """The loop that reads weights and multiplies most, and the outermost that holds it, which is often the same.

    With `bytes_per_weight`, which is for one token, it is the loop that spends most on each weight.
    """

    def rank(found: Work) -> tuple[bool, float]:
        if not bytes_per_weight:
            return found.exact, found.products
        return found.exact, max(found.instructions, found.slots) / max(weights(found, bytes_per_weight), 1)

    def work(loop: Loop) -> Work:
        return _work(listing, one_pass(listing, loop), wave, matrix_descriptors)

    works = {loop: work(loop) for loop in loops(listing)}
    multiplying = [loop for loop in works if works[loop].products > 0]
    if not multiplying:  # It is unrolled, so all of it counts.
        whole = work(Loop(0, len(listing.instructions) - 1))
        return whole, whole
    reading = [loop for loop in multiplying if matrix_descriptors and works[loop].matrix_bytes > 0]
    inner = max(reading or multiplying, key=lambda loop: rank(works[loop]))
    outer = min(loop for loop in works if loop.first <= inner.first <= loop.last)
    return works[inner], works[outer]


def weights(work: Work, bytes_per_weight: float) -> int:
    """Of a pass for one token. Each takes a product and its whole bits, so there are no more than either allows.

    Both limits also count scales. Rounding down to 2^n or 3 * 2^n takes those away, and errs against the kernel.
    """
    most = min(work.products, work.matrix_bytes * 8 / max(int(bytes_per_weight * 8), 1))
    return max((size for n in range(20) for size in (1 << n, 3 << n) if size <= most), default=0)
