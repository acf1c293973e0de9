"""The card tunes itself, and whatever it finds, `candor run` prints the right tokens."""

import json
import signal

import pytest

PRINTABLE = [f"--logit-bias={token}-inf" for token in [*range(33), *range(127, 260)]]
SMALL = ["-ub", 1, "-c", 256]  # Few problems, and so few pipelines to compile.


def run(candor, model, *flags, **options):
    return candor("run", model, "--raw", "A prompt", "--temp", 0, "-n", 12, *PRINTABLE, *SMALL, *flags, **options)


@pytest.fixture
def right_text(candor, card, model):
    """Also teaches the layer the default pipelines, so that all later ones are newcomers, and twice as fast."""
    result = run(candor, model, env={"PIPELINE_LOG": "defaults"})
    assert "tuning" not in result.stderr
    candor.env |= {"KNOWN_PIPELINES": "defaults", "CANDOR_TUNING": "on"}
    return result.stdout


def newcomers_in_use(candor, model, right_text, **env):
    used = candor.folder / "used"
    used.unlink(missing_ok=True)
    result = run(candor, model, env=env | {"PIPELINE_LOG": "used"})
    assert (result.stdout, "tuning" in result.stderr) == (right_text, False)
    return set(used.read_text().split()) - set((candor.folder / "defaults").read_text().split())


def test_the_first_load_tunes_and_later_ones_run_the_winners(candor, model, right_text):
    result = run(candor, model)
    assert (result.stdout, "notice" in result.stderr) == (right_text, False)
    assert "for at most 10 s; CANDOR_TUNING=off skips it" in result.stderr

    # A busy machine may have let the load reach few of the problems.
    (device,) = json.loads(candor("tune", model, *SMALL, "--json").stdout)["devices"]
    winners = [problem for problem in device["problems"] if problem["chosen"] != problem["candidates"][0]]
    assert winners
    assert {problem["search"] for problem in device["problems"]} == {"thorough"}
    assert all(problem["chosen_ns"] < problem["default_ns"] for problem in winners)
    table = candor("tune", model, *SMALL)
    assert "timing" not in table.stderr
    assert f"{len(winners)} of {len(device['problems'])} problems have a faster kernel" in table.stdout
    assert "A step of 1 token takes about" in table.stdout

    assert newcomers_in_use(candor, model, right_text)
    assert not newcomers_in_use(candor, model, right_text, CANDOR_TUNING="off")


def test_a_kernel_that_is_fast_because_it_is_wrong_is_refused(candor, card, model, right_text):
    result = candor("tune", model, *SMALL, env=card("idle-newcomers"))
    assert "but is not used, because it failed its check" in result.stderr
    assert not newcomers_in_use(candor, model, right_text, **card("idle-newcomers"))


def test_a_crash_while_tuning_costs_one_load(candor, card, model, right_text):
    assert run(candor, model, env=card("crashing-newcomers"), status=-signal.SIGABRT).stdout == ""
    result = run(candor, model, env=card("crashing-newcomers"))
    assert (result.stdout, "keeps its default kernel" in result.stderr) == (right_text, True)


def test_mistakes_are_named(candor, model):
    assert "nothing to tune" in candor.error("tune", "owner/not-fetched", "--device", "cpu")
    assert "there is no real GPU" in candor.error("tune", "owner/not-fetched", "--device", "all")
    assert "not a positive duration" in candor.error("tune", model, "--time", "-3s")
    assert "CANDOR_TUNING is off" in candor.error("tune", model, env={"CANDOR_TUNING": "off"})
    assert "neither on nor off" in candor.error("tune", model, env={"CANDOR_TUNING": "later"})
