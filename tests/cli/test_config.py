import json
import shlex

import pytest


def stored(candor):
    return json.loads(candor("config", "--json").stdout)


def test_a_models_settings_last_and_flags_outrank_them(candor, hello, random_model):
    candor("config", "--device", "CPU")
    candor("config", hello.name, "-c", 300, "--cache-type", "Q8_0")
    assert stored(candor)["models"] == {str(hello): {"context": 300, "cache_type": "q8_0"}}

    assert "on cpu" in (said := candor("run", hello, "Hi").stderr)
    assert "context 300 tokens" in said
    assert "notice" not in said
    assert "context 200 tokens" in candor("run", hello, "Hi", "-c", 200).stderr
    assert "context 512 tokens" in candor("run", random_model, "Hi", "-n", 1).stderr
    assert "on reference" in candor("run", hello, "Hi", "--device", "reference").stderr
    for flags, cache_type in [((), "q8_0"), (("--cache-type", "f16"), "f16")]:
        assert json.loads(candor("fit", hello, "--bandwidth", 1, "--json", *flags).stdout)["type_k"] == cache_type

    candor("config", hello, "-c", "auto")
    assert stored(candor)["models"] == {str(hello): {"context": None, "cache_type": "q8_0"}}
    hello.unlink()
    candor("config", hello, "--reset")
    assert (stored(candor)["models"], stored(candor)["device"]) == ({}, "cpu")
    candor("config", "--reset")
    assert stored(candor)["device"] is None


def test_the_lasting_way_out_that_a_refusal_prints_works(candor, hello):
    run = ["run", hello, "Hi", "--device", "cpu", "-c", 1000]
    command = shlex.split(candor.error(*run).split("`")[1])
    assert command[:2] == ["candor", "config"]
    candor(*command[1:])
    result = candor(*run)
    assert result.stdout == "Hello, world!!\n"
    assert "as allowed, it is 512" in result.stderr
    assert "more than the 512" in candor.error(*run, "--allow", "none")
    assert "more than the 512" in candor.error("bench", hello, "--device", "cpu", "-p", 1000)


def test_a_gpu_that_has_gone_is_missed_until_it_is_forgotten(candor, hello):
    candor.env["VK_ICD_FILENAMES"] = str(candor.folder / "no-driver.json")
    if "is present but" in candor("devices").stderr:
        pytest.skip("this machine's own GPU would be missed first")
    candor.home.mkdir()
    gpus = [{"identity": "0000:03:00.0", "name": "Radeon RX 570"}]
    (candor.home / "used-gpus.json").write_text(json.dumps({"format": 1, "gpus": gpus}))
    assert "Radeon RX 570 (0000:03:00.0), which was used last time, is gone" in candor.error("run", hello, "Hi")
    assert "as allowed, the model runs on the CPU" in candor("run", hello, "Hi", "--allow", "cpu").stderr
    candor("run", hello, "Hi", "-ngl", 0)
    assert "candor devices --forget" in candor.error("run", hello, "Hi")
    candor("devices", "--forget")
    assert "no usable GPU was found" in candor("run", hello, "Hi").stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("-c 100", "name one"),
        ("MODEL --device cpu", "name none"),
        ("MODEL -c 513", "more than the 512"),
        ("MODEL --cache-type q3", "f16, q8_0 or q4_0"),
        ("absent.gguf -c 100", "no such file"),
        ("--device vulkan9", "no device"),
        ("--allow cpu,gpu", '"gpu" is not'),
    ],
)
def test_a_bad_setting_changes_nothing(candor, hello, words, cause):
    candor("config", "--allow", "split")
    before = stored(candor)
    assert cause in candor.error("config", *words.replace("MODEL", hello.name).split())
    assert stored(candor) == before


@pytest.mark.parametrize(
    ("content", "cause"),
    [('{"format": 2}', "update Candor"), ("{", "remove it"), ('{"format": 1, "allow": ["all"]}', "config.json")],
)
def test_a_file_that_cannot_be_understood_is_left_alone(candor, hello, content, cause):
    candor.home.mkdir()
    (candor.home / "config.json").write_text(content)
    assert cause in candor.error("run", hello, "Hi")
    assert cause in candor.error("config", "--allow", "cpu")
    assert (candor.home / "config.json").read_text() == content


def test_a_file_from_a_windows_editor(candor):
    candor.home.mkdir()
    (candor.home / "config.json").write_bytes(b'\xef\xbb\xbf{"format": 1,\r\n\r\n"allow": ["CPU"]}\r\n')
    assert stored(candor)["allow"] == ["cpu"]
