"""Whatever the driver does, `candor run` prints the right tokens or says why it stops."""

import json
import re
import signal
import time

import pytest

PRINTABLE = [f"--logit-bias={token}-inf" for token in [*range(33), *range(127, 260)]]


def run(candor, model, *flags, tokens=12, **options):
    return candor("run", model, "--raw", "A prompt", "--temp", 0, "-n", tokens, *PRINTABLE, *flags, **options)


def right_text(candor, model, tokens=12):
    return run(candor, model, "--device", "reference", tokens=tokens).stdout


def test_a_healthy_card_gets_no_notice(candor, card, model):
    for _ in range(2):
        result = run(candor, model)
        assert (result.stdout, "notice" in result.stderr) == (right_text(candor, model), False)
        assert " on vulkan0 " in result.stderr


def test_a_card_with_matrix_units_runs_them(candor, card, model):
    result = run(candor, model, env={"CARD_HAS_MATRICES": "1"})
    assert (result.stdout, "notice" in result.stderr) == (right_text(candor, model), False)
    report = candor("verify", model, env={"CARD_HAS_MATRICES": "1"}).stdout
    assert re.search(r"^matmul +cooperative-matrix +right", report, re.MULTILINE)


@pytest.mark.parametrize("passed_before", [False, True])
def test_wrong_subgroup_sums_cost_a_rung_and_not_the_gpu(candor, card, model, passed_before):
    if passed_before:
        run(candor, model)
    for _ in range(2):
        result = run(candor, model, "--log-disable", env=card("subgroup-sums"))
        assert result.stdout == right_text(candor, model)
        for kernel in ("norm", "attention"):
            notice = (
                rf"notice: the kernel {kernel}.subgroup is replaced by {kernel}.plain on llvmpipe.*Mesa.*times as long"
            )
            assert re.search(notice, result.stderr)
        assert "matvec" not in result.stderr


@pytest.mark.parametrize("fault", ["arithmetic", "unpacking", "large-batches"])
def test_a_wrong_plain_rung_is_refused_until_the_driver_is_mended(candor, card, model, fault):
    result = run(candor, model, env=card(fault), status=1)
    assert result.stdout == ""
    assert re.search(r"computes wrongly even with the plainest kernel, \w+\.plain.*\n.*\n.*--device cpu", result.stderr)
    assert "notice" not in run(candor, model).stderr


def test_a_fault_of_the_second_step_in_flight_is_found(candor, card, model):
    result = run(candor, model, env=card("second-in-flight"), status=1)
    assert (result.stdout, "in a step of 512 tokens" in result.stderr) == ("", True)


def test_missing_barriers_pass_the_kernels_and_fail_the_layers(candor, card, model):
    result = run(candor, model, env=card("missing-barriers"), status=1)
    assert result.stdout == ""
    assert "in a step of 512 tokens" in result.stderr


@pytest.mark.parametrize("fault", ["arithmetic", "unpacking", "large-batches", "short-uploads", "short-downloads"])
def test_the_probe_catches_a_card_that_went_bad(candor, card, model, fault):
    run(candor, model)
    result = run(candor, model, env=card(fault), status=1)
    assert (result.stdout, "computes wrongly" in result.stderr) == ("", True)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("dropped-submission", "did not finish its work"), ("lost-device", "was reset"), ("watchdog", "spent 2.1 s")],
)
def test_a_fault_at_any_moment_stops_the_reply_before_a_wrong_token(candor, card, model, fault, cause):
    expected = right_text(candor, model, tokens=60)
    lengths = []
    for submissions in (0, 1, 4, 8, 9, 40):
        run(candor, model, tokens=1)  # A fault during the probe brings the full check back.
        result = run(candor, model, tokens=60, env=card(fault, submissions), status=1)
        assert cause in result.stderr
        assert expected.startswith(result.stdout.rstrip("\n"))
        lengths.append(len(result.stdout))
    assert lengths[0] == 0 < lengths[-1]


def test_logits_that_are_not_finite_stop_the_reply(candor, card, model):
    run(candor, model)
    result = run(candor, model, tokens=60, env=card("non-finite", 40), status=1)
    assert "not finite" in result.stderr
    assert len(result.stdout) > 1
    assert right_text(candor, model, tokens=60).startswith(result.stdout.rstrip("\n"))


@pytest.mark.parametrize("flags", [[], ["-ngl", 1, "-c", 700, "--cache-type", "q8_0"]])
def test_the_planned_bytes_are_the_allocated_ones(candor, card, model, flags):
    run(candor, model, *flags, env={"ALLOCATION_LOG": "allocated"})
    devices = json.loads(candor("fit", model, *flags, "--bandwidth", 100, "--json").stdout)["devices"]
    (planned,) = (device for device in devices if device["id"] == "vulkan0")
    assert int((candor.folder / "allocated").read_text()) == planned["total_bytes"] - planned["reserve_bytes"]


def test_a_kernel_that_crashes_is_passed_over_until_it_is_verified(candor, card, model):
    assert run(candor, model, env=card("crash"), status=-signal.SIGABRT).stdout == ""
    result = run(candor, model, env=card("crash"))
    assert result.stdout == right_text(candor, model)
    assert "norm.subgroup is replaced" in result.stderr
    assert "crashed or hung" in result.stderr
    candor("verify", model)
    assert "notice" not in run(candor, model).stderr


def test_a_death_during_the_probe_costs_no_rung(candor, card, model):
    run(candor, model)
    run(candor, model, env=card("crash"), status=-signal.SIGABRT)
    assert "notice" not in run(candor, model).stderr


def test_a_kernel_that_hangs_is_passed_over(candor, card, model):
    with candor.start("run", model, "Hi", env=card("hang")) as process:
        while not any("on trial" in path.read_text() for path in candor.home.glob("cache/verdicts/" + "?" * 16)):
            assert process.poll() is None
            time.sleep(0.05)
        process.kill()
    assert run(candor, model, env=card("hang")).stdout == right_text(candor, model)


def test_a_small_heap_is_refused_with_the_figures(candor, card, model):
    result = run(candor, model, "-c", 2048, env=card("small-heap", 100), status=1)
    assert result.stdout == ""
    assert re.search(r"needs \d+ MiB; llvmpipe.* has 100 MiB free", result.stderr)


def test_verify_reports_each_variant(candor, card, model):
    assert re.search(r"^norm +subgroup +right +at most \d", candor("verify", model).stdout, re.MULTILINE)
    report = json.loads(candor("verify", model, "--json", env=card("subgroup-sums"), status=1).stdout)
    results = {f"{row['kernel']}.{row['rung']}": row["result"] for row in report["devices"][0]["variants"]}
    assert {name for name, result in results.items() if result == "wrong"} == {"norm.subgroup", "attention.subgroup"}
    assert (results["matvec.subgroup"], results["norm.plain"], results["route.plain"]) == ("right", "right", "not run")
    assert "no GPU to check" in candor.error("verify", "owner/not-fetched", "--device", "cpu")
