import json
import shutil
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import machines
import pytest
from doctor_asserts import expect, raised, unknown
from machines import GIB


def line(message, fields="", level="INFO"):
    return f'time=2026-08-01T10:00:00.000+02:00 level={level} source=routes.go:1 msg="{message}" {fields}\n'


def device(library, compute, pci_id='""'):
    return line(
        "inference compute",
        f'id=GPU-SECRET filter_id="" library={library} compute={compute} name={library}0 description="A library=cpu" '
        f'libdirs=ollama driver=0.0 pci_id={pci_id} type=discrete total="24.0 GiB" available="23.1 GiB"',
    )


ROCM = device("ROCm", "gfx1100", "0000:03:00.0")
VULKAN = device("Vulkan", "0.0")
CPU = line("inference compute", 'id=cpu library=cpu compute="" name=cpu description=cpu type="" total="31.0 GiB"')
DROPPED = line(
    "dropping integrated GPU; to enable, set OLLAMA_IGPU_ENABLE=1",
    'id=0 library=Vulkan compute=0.0 name=Vulkan0 description="AMD Radeon 890M" pci_id=""',
)
CUT = line("truncating input prompt", "limit=4096 prompt=16384 keep=4 new=4096", "WARN")


def start(*devices, context=0, default=32768, override=""):
    settings = f"HSA_OVERRIDE_GFX_VERSION:{override} OLLAMA_CONTEXT_LENGTH:{context} OLLAMA_MODELS:/home/SECRET"
    return (
        line("server config", f'env="map[{settings}]"')
        + line("Listening on SECRET.example:1 (version 0.33.0)")
        + "".join(devices)
        + line("vram-based default context", f'total_vram="24.0 GiB" default_num_ctx={default}')
    )


def load(on_gpu):
    return line("Server listening on SECRET.example:2") + f"load_tensors: offloaded {on_gpu}/65 layers to GPU\n"


@pytest.fixture
def from_log(doctor, machine, tmp_path):
    def examine(log, *args):
        (tmp_path / "server.log").write_bytes(log if isinstance(log, bytes) else log.encode())
        return doctor("--ollama-log", "server.log", *args)

    return examine


@pytest.fixture
def server():
    """A stand-in for Ollama on a free port. Tests set its `answer` and `status`; an answer of None never comes."""
    done = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            mock.paths.append(self.path)
            if mock.answer is None:
                done.wait()
                return
            self.send_response(mock.status)
            self.end_headers()
            self.wfile.write(json.dumps(mock.answer).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.paths, mock.status, mock.url = [], 200, f"http://127.0.0.1:{mock.server_port}"
        threading.Thread(target=mock.serve_forever, args=[0.01]).start()
        yield mock
        done.set()
        mock.shutdown()


def loaded(vram, context=32768, family="qwen2"):
    model = {"name": "SECRET:32b", "size": 20 * GIB, "size_vram": vram, "details": {"family": family}}
    return {"models": [model | {"context_length": context}]}


def test_a_vulkan_line_without_compute_or_pci_id_is_healthy(from_log):
    findings = from_log(start(VULKAN) * 2 + load(65))
    assert len(findings) == 24
    assert {finding["severity"] for finding in findings.values()} == {"ok"}


def test_only_the_latest_start_counts(from_log):
    findings = from_log(start(DROPPED, CPU, default=4096) + load(0) + CUT + start(ROCM) + start(ROCM))
    assert not raised(findings)


def test_a_fall_to_the_cpu(from_log):
    dropped = line("dropping ROCm device — no rocblas support for gfx target", "device=ROCm0 gfx_target=gfx1031")
    findings = from_log(start(ROCM) + start(dropped, CPU))
    expect(findings["ollama-cpu"], "error", "library=cpu", "gfx1031", fix="OLLAMA_VULKAN=1")
    expect(findings["ollama-backend-changed"], "warning", "from ROCm to cpu")


def test_the_cpu_is_no_error_without_a_gpu(doctor, root):
    machines.Machine(root)
    expect(doctor("--ollama-log", "/dev/stdin", input=start(CPU))["ollama-cpu"], "note")


def test_a_gpu_that_was_found_but_not_used(from_log):
    findings = from_log(start(ROCM) + load(65) + line("offloaded 0/65 layers to GPU"))
    assert raised(findings) == {"ollama-cpu": "error"}


def test_a_changed_backend(from_log):
    expect(from_log(start(ROCM) + start(VULKAN))["ollama-backend-changed"], "warning", "from ROCm to Vulkan")
    expect(from_log(start(ROCM, VULKAN))["ollama-backend-changed"], "unknown", "one start")
    expect(from_log(ROCM + CPU)["ollama-backend-changed"], "warning", "from ROCm to cpu")


def test_in_a_log_of_only_devices_time_parts_the_starts(from_log):
    def at(time, device):
        return device.replace("01T10:00:00.000", time)

    for later in ["01T10:00:09.000", "02T10:00:00.000"]:
        expect(from_log(ROCM + at(later, VULKAN))["ollama-backend-changed"], "warning", "from ROCm to Vulkan")
    expect(from_log(at("01T09:59:59.999", ROCM) + VULKAN)["ollama-backend-changed"], "unknown", "one start")


def test_a_log_that_does_not_reach_back_to_a_start_proves_no_health(from_log):
    expect(from_log(load(65))["ollama-truncated"], "unknown")
    expect(from_log(load(65) + CUT)["ollama-truncated"], "warning")


def test_experts_on_the_cpu_are_a_split_though_all_layers_count_as_offloaded(from_log):
    def fitted(layers):
        return f"common_params_fit_impl:   - ROCm0 (Radeon): 65 layers ({layers:2} overflowing),  900 MiB used\n"

    log = start(ROCM) + fitted(5) + fitted(12) + load(65)
    expect(from_log(log)["ollama-split"], "warning", "17 of them only in part")
    expect(from_log(log + fitted(0) + load(65))["ollama-split"], "ok")


def test_the_advised_context_holds_the_prompt_that_was_cut(from_log):
    log = start(ROCM) + line("truncating input prompt", "limit=32768 prompt=160689 keep=4 new=16387")
    expect(from_log(log)["ollama-truncated"], "warning", fix="OLLAMA_CONTEXT_LENGTH=262144")


def test_an_older_release_spells_the_same_backend_otherwise(from_log):
    old = (
        '2025/01/20 10:00:00 routes.go:1187: INFO server config env="map[OLLAMA_DEBUG:false]"\n'
        + line("unsupported Radeon iGPU detected skipping", 'id=1 total="512.0 MiB"')
        + line("inference compute", 'id=0 library=rocm variant="" compute=gfx1100 driver=6.8 name=1002:744c')
    )
    assert raised(from_log(old)) == {"ollama-igpu-ignored": "note"}
    assert not raised(from_log(old + start(ROCM)))


def test_an_ignored_igpu(from_log):
    findings = from_log(start(DROPPED, CPU))
    expect(findings["ollama-igpu-ignored"], "warning", "AMD Radeon 890M", fix="OLLAMA_IGPU_ENABLE=1")
    assert "OLLAMA_IGPU_ENABLE=1" in findings["ollama-cpu"]["fix"]


def test_a_split_a_small_context_and_a_cut_prompt(from_log):
    findings = from_log(start(ROCM, default=4096, override="10.3.0") + load(40) + CUT + CUT)
    expect(findings["ollama-split"], "warning", "40 of 65")
    expect(findings["ollama-context"], "warning", "4096", fix="OLLAMA_CONTEXT_LENGTH")
    expect(findings["ollama-truncated"], "warning", "16384 tokens to 4096", ": 2)")
    expect(findings["gfx-override"], "warning", "in Ollama's environment")


def test_a_context_that_was_set_or_cut(from_log):
    log = start(ROCM, context=65536, default=4096)
    expect(from_log(log)["ollama-context"], "ok", "65536")
    log += line("requested context size too large for model", "num_ctx=65536 n_ctx_train=32768", "WARN")
    expect(from_log(log)["ollama-context"], "note", "65536 tokens to the model's 32768")


def test_a_prompt_that_quotes_a_log_is_only_a_prompt(from_log):
    assert not raised(from_log(start(ROCM) + line("chat request", f"prompt={json.dumps(CPU + CUT + load(3))}")))


@pytest.mark.parametrize(
    "respell",
    [
        lambda log: "\ufeff" + log.replace("\n", "\r\n\r\n"),
        lambda log: log.encode("utf-16"),
        lambda log: "".join(f"Aug 01 10:00:00 host ollama[7]: {one}\n" for one in log.splitlines()),
        str.upper,
    ],
)
def test_other_spellings_of_a_log(from_log, respell):
    log = start(ROCM) + start(VULKAN, context=2048) + load(40) + CUT
    assert from_log(respell(log)) == from_log(log)


def test_a_log_that_is_absent_or_not_ollamas_is_unknown(from_log, doctor):
    assert len(unknown(from_log(bytes(range(256)) * 9))) == 6
    for path in ["a", "SECRET/a"]:
        expect(doctor("--ollama-log", path)["ollama-cpu"], "unknown", "cannot open a: No such file")


def test_the_usual_places(doctor, machine, programs, tmp_path):
    machine.see(ollama_log=None)
    assert "ollama-cpu" not in doctor()
    machine.write("usr/local/bin/ollama")
    expect(doctor()["ollama-cpu"], "unknown", "is installed", fix="--ollama-log")

    file = tmp_path / "home/.ollama/logs/server.log"
    file.parent.mkdir(parents=True)
    file.write_text(start(VULKAN))
    expect(doctor()["ollama-cpu"], "ok", "Vulkan")

    # A journal that gives its newest lines first, as it was asked to, and then stalls.
    newest_first = "\n".join(reversed((start(VULKAN) + start(ROCM)).splitlines()))
    (programs / "journalctl").write_text(
        f"#!{sys.executable}\nimport sys, time\nassert '-r' in sys.argv\n"
        f"print({newest_first!r}, flush=True)\ntime.sleep(60)"
    )
    (programs / "journalctl").chmod(0o755)
    expect(doctor(timeout=10)["ollama-backend-changed"], "warning", "from Vulkan to ROCm")


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (loaded(20 * GIB), {}),
        (loaded(15 * GIB), {"ollama-split": "warning"}),
        (loaded(0), {"ollama-cpu": "error"}),
        (loaded(20 * GIB, context=4096), {"ollama-context": "warning"}),
        (loaded(20 * GIB, context=512, family="nomic-bert"), {}),
        ({"models": []}, {}),
    ],
)
def test_what_the_server_has_loaded(doctor, machine, server, answer, expected):
    server.answer = answer
    assert raised(doctor("--ollama", server.url + "/")) == expected
    assert server.paths == ["/api/ps"]


@pytest.mark.parametrize(
    ("status", "answer", "reason"),
    [(500, {}, "status 500"), (200, {"models": [{"name": "a"}]}, "not Ollama's"), (200, None, "Timeout")],
)
def test_a_server_that_does_not_answer_well(from_log, server, status, answer, reason):
    server.status, server.answer = status, answer
    findings = from_log(start(ROCM) + load(65), "--ollama", server.url)
    expect(findings["ollama-split"], "unknown", reason)


def test_a_snapshot_keeps_ollamas_figures_and_nothing_else(from_log, doctor, server, root, tmp_path):
    server.answer = loaded(15 * GIB)
    findings = from_log(start(ROCM) + start(DROPPED, VULKAN) + CUT, "--ollama", server.url, "--snapshot", "saved")
    expect(findings["ollama-split"], "warning", "SECRET:32b has 15.0 GiB of its 20.0 GiB", "25%")
    shutil.rmtree(root)
    assert doctor(sysroot="saved") == json.loads(json.dumps(findings).replace("SECRET:32b", "model 1"))
    seen = (tmp_path / "saved/candor/seen.json").read_text()
    assert "secret" not in seen.lower()
    assert "127.0.0.1" not in seen
