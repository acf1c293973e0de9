"""The program from its zip, under Wine. Only scripts/test-windows runs this."""

import json
import os
import signal
import sys
import zipfile
from pathlib import Path

import pytest
import tiny_model
from servers import Server, wait_until

from conftest import Candor
from tests.faults.test_faults import right_text, run


def on_windows(path):
    return "Z:" + str(path).replace("/", "\\")


@pytest.fixture(scope="session")
def launcher(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zip") / "Program Files é"
    with zipfile.ZipFile(os.environ["CANDOR_ZIP"]) as archive:
        archive.extractall(folder)
    [program] = folder.glob("*/candor.exe")
    script = folder / "candor"
    script.write_text(
        f"#!{sys.executable}\nimport os, sys\nos.execvp('wine', ['wine', {str(program)!r}, *sys.argv[1:]])\n"
    )
    script.chmod(0o755)
    return script


@pytest.fixture
def candor(tmp_path, launcher):
    folder = tmp_path / "Zoë's 模型"
    folder.mkdir()
    runner = Candor(folder)
    runner.binary = launcher
    del runner.env["WINEPATH"]  # The zip must have every library.
    runner.env |= {name: on_windows(runner.env[name]) for name in ("CANDOR_HOME", "HF_HOME", "OLLAMA_MODELS")}
    return runner


@pytest.fixture
def hello(candor):
    return tiny_model.scripted_model(["Grüß", " 世界"]).write(candor.folder / "héllo.gguf")


def test_run_takes_paths_prompts_and_pipes_in_any_script(candor, hello):
    assert candor("run", on_windows(hello), "你好", "--temp", 0).stdout == "Grüß 世界\n"
    assert candor("run", f".\\{hello.name}", "--temp", 0, input="Ça va?\r\n").stdout == "Grüß 世界\n"
    for mistyped in ("models\\absent", "C:\\models\\absent", "C:/models/absent"):
        assert "does not exist" in candor.error("run", mistyped, "Hi")


def test_vulkan_gives_the_reference_s_tokens(candor):
    model = on_windows(tiny_model.random_model().write(candor.folder / "random.gguf"))
    result = run(candor, model, "--device", "vulkan0")
    assert result.stdout == right_text(candor, model)
    assert " on vulkan0 " in result.stderr


def test_a_pulled_model_is_linked_found_offline_and_removed_whole(candor, hub, saying):
    hub.add("owner/tiny", {"sub/tiny-Q8_0.gguf": saying("Pulled")})
    candor("fit", "owner/tiny")
    assert not list(candor.home.glob("cache/headers-*"))
    candor("pull", "owner/tiny")
    [file] = candor.hf_home.glob("hub/*/snapshots/*/sub/*.gguf")
    assert file.stat().st_nlink == 2
    assert candor("run", "owner/tiny", "Hi", "--temp", 0, env={"HF_HUB_OFFLINE": "1"}).stdout == "Pulled\n"
    candor("rm", "owner/tiny")
    assert not list(candor.hf_home.glob("hub/models--*"))


def test_a_registry_with_a_port_gets_a_folder_without_a_colon(candor, registry, saying):
    registry.add("owner/tiny:latest", model=saying("Pulled"))
    name = f"{registry.host}/owner/tiny:latest"
    candor("pull", "--insecure", name)
    assert name in candor("list").stdout
    assert not [path for path in candor.home.rglob("*") if ":" in path.name]


def workers():
    commands = {path.parent.name: path.read_bytes() for path in Path("/proc").glob("[0-9]*/cmdline")}
    return [int(pid) for pid, words in commands.items() if b"candor.exe" in words and b"serve-worker" in words]


def test_the_server_streams_holds_its_port_and_outlives_a_worker(candor, hello):
    (candor.folder / "Modelfile").write_text(f"FROM .\\{hello.name}\r\n")
    candor("create", "hello")
    with Server(candor, env={"OLLAMA_MODELS": candor.env["OLLAMA_MODELS"]}) as server:

        def chat():
            reply = server.post("/api/chat", model="hello", messages=[{"role": "user", "content": "Hi"}])
            return "".join(event["message"]["content"] for event in reply.events)

        assert chat() == "Grüß 世界"
        assert server.get("/", {"Accept": "text/html"}).status == 200
        assert "--port" in candor.error("serve", "--port", server.port)
        assert "--port" in candor.error("serve", "--host", "0.0.0.0", "--port", server.port)
        candor("cp", "hello", "copy")  # While its file is mapped.
        [worker] = workers()
        os.kill(worker, signal.SIGKILL)
        wait_until(lambda: not server.get("/api/ps").json["models"])
        assert chat() == "Grüß 世界"
        server.process.send_signal(signal.SIGINT)  # Wine makes it a Ctrl-C.
        assert server.process.wait(60) == 0
    wait_until(lambda: not workers())


def test_a_snapshot_of_the_machine_reads_as_the_machine(candor):
    here = json.loads(candor("doctor", "--json", "--snapshot", "snapshot", status=None).stdout)
    findings = {finding["id"]: finding for finding in here["findings"]}
    assert "llvmpipe" in findings["no-vulkan-driver"]["evidence"]
    assert "sudo" not in json.dumps(here)
    assert json.loads((candor.folder / "snapshot/candor/adapters.json").read_text())["release"].startswith("Windows")
    assert json.loads(candor("doctor", "--json", "--sysroot", "snapshot", status=None).stdout) == here
    assert "gpus" in json.loads(candor("top", "--json").stdout)
