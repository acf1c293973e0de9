import pytest

from bench import radeon
from bench.radeon_assembly import Operation, parse
from bench.radeon_cycles import Wave, hot_loops, slots, weights

POLARIS, RDNA2, RDNA3 = Wave(8, 64), Wave(10, 32), Wave(11, 32)
MATRICES = range(0x50, 0x80)


def listing(*lines):
    return "\n".join(line if line.startswith("BB") else f"\t{line} ; 00000000" for line in lines)


def loop(*body):
    return ("BB0:", "s_mov_b32 s9, 0", "BB1:", *body, "s_cmp_lt_u32 s9, s3", "s_cbranch_scc1 BB1", "BB9:", "s_endpgm")


def work(lines, wave=POLARIS):
    return hot_loops(parse(listing(*lines)), wave, MATRICES)[0]


WEIGHTS = ("s_load_dwordx4 s[4:7], s[0:1], 0x50", "buffer_load_dwordx4 v[4:7], v0, s[4:7], 0 offen offset:1024")
ACTIVATIONS = ("s_load_dwordx4 s[4:7], s[0:1], 0x10", "buffer_load_dwordx4 v[8:11], v0, s[4:7], 0 offen")
CONVERT, MULTIPLY = "v_cvt_f32_ubyte0_e32 v2, v4", "v_mac_f32_e32 v1, s20, v2"
DECODE = loop(*WEIGHTS, *ACTIVATIONS, *[CONVERT, MULTIPLY] * 32, "v_mac_f32_e32 v3, v1, v12")


def test_both_notations_give_the_same_instructions():
    llvm = listing(
        "BB3:",
        "s_load_b128 s[4:7], s[0:1], 0x50",
        "v_dual_fmac_f32 v7, s33, v16 :: v_dual_and_b32 v18, 15, v9",
        "s_addk_i32 s3, 0x20",
        "s_cbranch_scc0 BB3",
    )
    compiler = """Some notice
ACO shader stage: SW (CS), HW (COMPUTE_SHADER)
BB3
/* logical preds: BB0, / kind: loop-header, */
\t s4: %5:s[4-7] = s_load_b128 %4:s[0-1], 0x50
\t v1: %9:v[7] = v_dual_fmac_f32 %1:s[33], (kill)%2:v[16], %8:v[7] :: v1: %10:v[18] = v_dual_and_b32 15, %3:v[9]
\t s1: %12:s[3],  s1: %13:scc = s_addk_i32 %11:s[3] imm:32
\ts_cbranch_scc0 block:BB3
"""
    one, other = parse(llvm), parse(compiler)
    assert one.instructions[:2] == other.instructions[:2]
    assert one.instructions[1][0] == Operation("v_dual_fmac_f32", "v7", ("s33", "v16", "v7"))
    assert other.instructions[2] == (Operation("s_addk_i32", "s3", ("s3", "32")),)
    assert one.target(3) == other.target(3) == 0


def test_repeated_and_undecoded_words_are_counted():
    text = listing(CONVERT, "(then repeated 2 times)") + (
        "\n\t(invalid instruction) ; f4301708\n\tv_xnor_b32 v0, s0, v0 ; 3c000000\n\t(invalid instruction) ; cc160001"
    )
    assert [first.name for first, *_ in parse(text).instructions] == ["v_cvt_f32_ubyte0"] * 3 + ["v_unknown"]


def test_a_decode_loop_has_the_weights_that_it_loads_and_multiplies():
    found = work(DECODE)
    assert (found.instructions, found.slots, found.matrix_bytes, found.exact) == (65, 65, 16, True)
    assert weights(found, 4.5 / 8) == 32


def test_neither_spare_loads_nor_spare_products_add_weights():
    assert weights(work(loop(*WEIGHTS * 4, *[MULTIPLY] * 33)), 4.5 / 8) == 32
    assert weights(work(loop(*WEIGHTS, *ACTIVATIONS * 4, *[MULTIPLY] * 128)), 4.5 / 8) == 32


def test_of_two_decode_loops_the_one_that_spends_more_on_a_weight_counts():
    long = ("BB1:", *WEIGHTS * 2, *[MULTIPLY] * 64, "s_cmp_lt_u32 s9, s3", "s_cbranch_scc1 BB1")
    costly = ("BB2:", *WEIGHTS, *[CONVERT, MULTIPLY] * 32, CONVERT, "s_cmp_lt_u32 s9, s3", "s_cbranch_scc1 BB2")
    both = parse(listing("BB0:", "s_mov_b32 s9, 0", *long, *costly, "BB9:", "s_endpgm"))
    assert hot_loops(both, POLARIS, MATRICES)[0].instructions == 64
    assert hot_loops(both, POLARIS, MATRICES, 4.5 / 8)[0].instructions == 65


def test_scaling_weights_is_not_multiplying_by_them():
    found = work(loop(*WEIGHTS, *["v_mad_f32 v2, v4, v20, v21", MULTIPLY] * 50))
    assert found.multiplying == pytest.approx(0.5, abs=0.011)


def test_only_the_main_multiplier_counts():
    found = work(loop(*WEIGHTS, *["v_dot4c_i32_i8 v1, v4, v8"] * 8, CONVERT, "v_fmac_f32_e32 v3, v2, v9"), RDNA2)
    assert (found.products, found.multiplying) == (32, 0.8)
    found = work(loop(*WEIGHTS, "v_wmma_f32_16x16x16_f16 v[0:7], v[8:15], v[16:23], v[0:7]", *[CONVERT] * 32), RDNA3)
    assert (found.products, found.multiplying) == (128, 0.5)


def test_half_of_a_dual_instruction_takes_half_its_slot():
    found = work(loop(*WEIGHTS, "v_dual_fmac_f32 v7, s33, v16 :: v_dual_and_b32 v18, 15, v9"), RDNA3)
    assert (found.instructions, found.slots, found.multiplying) == (1, 1, 0.5)


@pytest.mark.parametrize(
    ("name", "wave", "expected"),
    [
        ("v_fma_f32", POLARIS, 4),
        ("v_fma_f32", RDNA2, 1),
        ("v_fma_f32", Wave(11, 64), 0.5),
        ("v_and_b32", Wave(11, 64), 1),
        ("v_exp_f32", POLARIS, 4),
        ("v_mul_lo_u32", RDNA2, 4),
        ("v_mul_u32_u24", RDNA2, 1),
        ("v_lshrrev_b64", RDNA2, 2),
        ("v_wmma_i32_16x16x16_iu8", Wave(11, 64), 16),
    ],
)
def test_rates(name, wave, expected):
    assert slots((Operation(name, "", ()),), wave) == expected


def nested(limit, tested_first):
    step = (MULTIPLY, "s_add_u32 s8, s8, 1")
    if tested_first:
        inner = (f"s_cmp_ge_u32 s8, {limit}", "s_cbranch_scc1 BB4", "BB3:", *step, "s_branch BB2")
    else:
        inner = (*step, f"s_cmp_ge_u32 s8, {limit}", "s_waitcnt lgkmcnt(0)", "s_cbranch_scc0 BB2")
    return loop(*WEIGHTS, CONVERT, CONVERT, "s_mov_b32 s8, 0", "BB2:", *inner, "BB4:")


@pytest.mark.parametrize("tested_first", [False, True])
def test_a_loop_within_counts_as_often_as_it_runs_or_is_marked(tested_first):
    found = work(nested(8, tested_first))
    assert (found.instructions, found.multiplying, found.exact) == (10, 0.8, True)
    found = work(nested("s2", tested_first))
    assert (found.instructions, found.exact) == (3, False)


def test_both_sides_of_an_open_branch_count():
    sides = ("s_cmp_eq_i32 s2, 0", "s_cbranch_scc0 BB3", "BB2:", CONVERT, "s_branch BB4", "BB3:", CONVERT, "BB4:")
    assert work(loop(*WEIGHTS, *sides, MULTIPLY)).instructions == 3


def test_a_kernel_without_a_loop_counts_whole():
    assert work(("BB0:", CONVERT, *WEIGHTS, MULTIPLY, "s_endpgm")).instructions == 2


def record(lines=DECODE, rows=1, untuned=True, **statistics):
    figures = {"VGPRs": 32, "SGPRs": 32, "LDS size": 0, "Subgroups per SIMD": 8}
    figures |= {"Spilled SGPRs": 0, "Spilled VGPRs": 0, "Scratch size": 0}
    return {
        "label": "matvec",
        "driver": "radv",
        "rows": rows,
        "untuned": untuned,
        "type": "Q4_0",
        "bytes_per_weight": 4.5 / 8,
        "matrix_descriptors": [MATRICES.start, MATRICES.stop],
        "wave_size": 32,
        "statistics": figures | statistics,
        "assembly": listing(*lines),
    }


@pytest.mark.parametrize(
    ("family", "compiled", "miss"),
    [
        ("polaris10", record(), None),
        ("navi10", record(), None),
        ("navi21", record(), "per weight > 1.5"),
        ("navi21", record(untuned=False), None),
        ("navi21", record(untuned=False, **{"Spilled SGPRs": 1}), "spills"),
        ("navi10", record(**{"Subgroups per SIMD": 7}), "waves < 8"),
        ("navi10", record(rows=512), "multiplying < 60%"),
        ("navi10", record(nested(8, False), rows=512), None),
    ],
)
def test_the_exit_status_says_whether_the_targets_hold(monkeypatch, capsys, family, compiled, miss):
    monkeypatch.setattr(radeon, "compile_for", lambda *_: [compiled])
    assert radeon.main(["--family", family]) == (1 if miss else 0)
    assert (miss or "miss a target: 0") in capsys.readouterr().out
