import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from bench import gpu_report

CARD = {"id": "vulkan1", "kind": "discrete GPU", "name": "A card", "detail": "a driver", "free_bytes": 1 << 30}
SOFTWARE = CARD | {"id": "vulkan0", "kind": "software GPU"}
TESTS_OUTPUT = """[==========] Running 3 tests from 1 test suite.
[ RUN      ] Op.Right
[       OK ] Op.Right (3 ms)
[ RUN      ] Op.Wrong/Q4_0
op_test.cpp:7: Failure
row 3 is 1, not 2
[  FAILED  ] Op.Wrong/Q4_0, where GetParam() = 2 (1 ms)
[ RUN      ] Op.Hangs"""


def program(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!{sys.executable}\nimport json, os, signal, sys, time\n{body}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def report(tmp_path, pytestconfig):
    """Runs the tool on stand-ins for the programs, and gives the run and the file."""

    def run(devices, *flags, kernel_tests="print(os.environ['CANDOR_TEST_DEVICE'], file=sys.stderr)"):
        answers = {"devices": {"devices": devices, "problems": []}, "bench": {"n_prompt": 512, "avg_ts": 300}}
        program(tmp_path / "build/candor", f"print(json.dumps({answers!r}.get(sys.argv[1], {{}})))")
        program(tmp_path / "build/tests/vulkan_test", kernel_tests)
        path = tmp_path / "report.json"
        words = ["--build", tmp_path / "build", "-o", path, "--shape", "llama-8x512", *flags]
        command = [sys.executable, "-m", "bench.gpu_report", *map(str, words)]
        result = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True, check=False)
        return result, json.loads(path.read_text()) if path.exists() else None

    return run


def test_a_software_gpu_is_taken_only_by_name(report):
    result, written = report([SOFTWARE])
    assert (result.returncode, written) == (1, None)
    assert "there is no real GPU; Vulkan has: vulkan0 (software GPU)" in result.stderr
    assert "there is no GPU 'vulkan7'" in report([SOFTWARE], "--device", "vulkan7")[0].stderr
    result, written = report([SOFTWARE], "--device", "vulkan0")
    assert (result.returncode, written["is_real_gpu"]) == (0, False)


def test_the_card_is_measured_beside_the_peer_and_nothing_is_left(report, tmp_path):
    peer = program(tmp_path / "llama-bench", "print(json.dumps({'n_prompt': 512, 'avg_ts': 200}))")
    result, written = report([SOFTWARE, CARD], "--peer", peer)
    assert result.returncode == 0
    assert written["speeds"] == [
        {"model": "llama-8x512", "test": "pp512", "candor_ts": 300, "peer_ts": 200, "ratio": 1.5}
    ]
    parts = {part["name"]: part for part in written["parts"]}
    assert parts["kernel tests"]["log"] == "vulkan1\n"
    assert "-m TEMPORARY/llama-8x512.gguf" in parts["bench llama-8x512"]["command"]
    assert sorted(path.name for path in (tmp_path / "build").iterdir()) == ["candor", "tests"]


def test_a_part_that_hangs_is_killed_and_keeps_its_findings(tmp_path):
    body = f"signal.signal(signal.SIGINT, signal.SIG_IGN); print({TESTS_OUTPUT!r}, flush=True); time.sleep(600)"
    hang = program(tmp_path / "hang", f"print(os.getpid(), file=sys.stderr); {body}")
    part = gpu_report.run(gpu_report.Part("kernel tests", 1, [hang], gpu_report.read_tests), 12, {})
    assert part["outcome"] == "out of time"
    assert not Path("/proc", str(int(part["log"]))).exists()
    assert part["result"] == {
        "planned": 3,
        "passed": 1,
        "skipped": 0,
        "failed": ["Op.Wrong/Q4_0"],
        "last_started": "Op.Hangs",
        "failures": ["op_test.cpp:7: Failure\nrow 3 is 1, not 2\n"],
    }


class Stage:
    """A clock that moves only while a program is waited for. The programs named in `hanging` outlast any signal."""

    def __init__(self, hanging):
        self.hanging = hanging
        self.now = 0

    def start(self, command, stdout, **_):
        name = "tests" if command[0].endswith("vulkan_test") else "make" if command[1] == "-m" else command[1]
        status = None if name in self.hanging else 0
        if name == "devices":
            stdout.write(json.dumps({"devices": [CARD]}))
        if name == "make":
            Path(command[-1]).touch()

        def wait(seconds):
            if status is None or seconds <= 0:
                self.now += seconds
                raise subprocess.TimeoutExpired(command, seconds)
            return status

        return SimpleNamespace(pid=None, wait=wait, poll=lambda: status)


# The weights of doctor, verify, tests, make and bench are 10, 50, 130, 20 and 80.
@pytest.mark.parametrize(
    ("seconds", "hanging", "limits", "taken"),
    [
        (290, ["doctor", "verify", "tests", "make", "bench"], [10, 50, 130, 20, 80], 290),
        (460, ["tests"], [15.9, 82.1, 260, 40, 200], 260),
        (11.5, ["tests"], [0.4, 2.1, 6.5, 1, 5], 6.5),
    ],
)
def test_parts_that_hang_leave_time_for_the_rest(monkeypatch, tmp_path, seconds, hanging, limits, taken):
    stage = Stage(hanging)
    monkeypatch.setattr(gpu_report, "time", SimpleNamespace(monotonic=lambda: stage.now))
    monkeypatch.setattr(subprocess, "Popen", stage.start)
    monkeypatch.setattr(os, "killpg", lambda *_: None)
    for name in ("candor", "tests/vulkan_test"):
        program(tmp_path / name, "")
    path = tmp_path / "report.json"
    words = ["--build", tmp_path, "-o", path, "--shape", "llama-8x512", "--seconds", seconds]
    monkeypatch.setattr(sys, "argv", ["gpu-report", *map(str, words)])
    with pytest.raises(SystemExit, match=r"kernel tests \(out of time\)"):
        gpu_report.main()
    parts = json.loads(path.read_text())["parts"]
    assert [part["limit_seconds"] for part in parts] == limits
    assert [part["outcome"] for part in parts] == [
        "out of time" if name in hanging else "ok" for name in ("doctor", "verify", "tests", "make", "bench")
    ]
    assert stage.now == pytest.approx(taken)
