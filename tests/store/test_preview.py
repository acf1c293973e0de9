"""`candor fit` on a model that is only on the hub."""

import json
import threading
from dataclasses import replace

import tiny_model

CARD = ["--vram", "200MiB", "--bandwidth", 100, "-c", 64, "--json"]


def fit(candor, model):
    return json.loads(candor("fit", model, *CARD, timeout=20).stdout)


def test_the_header_gives_the_figures_of_the_file(candor, hub, store, tmp_path):
    model = tiny_model.random_model(layers=16)
    model.metadata["general.description"] = "long " * 50_000
    path = model.write(tmp_path / "local.gguf")
    content = path.read_bytes()
    files = {"m-Q4_K_M.gguf": content, "m-F16.gguf": content * 4, "m-TQ2_0.gguf": content, "mmproj-F16.gguf": b"x"}
    hub.add("acme/M-GGUF", files)
    # The first transfer breaks inside the header, and the second never gets past the middle of the file.
    gate = threading.Event()
    hub.faults["content"] += [
        lambda reply: replace(reply, cut_after=100_000),
        lambda reply: replace(reply, cut_after=len(content) // 2, gate=gate),
    ]
    remote = fit(candor, "acme/M-GGUF")
    gate.set()

    assert hub.downloads() == [("m-Q4_K_M.gguf", 0), ("m-Q4_K_M.gguf", 100_000)]
    assert [(entry["model"], entry["fits"]) for entry in remote["quantizations"]] == [
        ("acme/M-GGUF:Q4_K_M", True),
        ("acme/M-GGUF:F16", False),
    ]
    assert remote | {"model": "local.gguf", "quantizations": []} == fit(candor, path)
    assert store.leftovers() == []
    assert list(candor.home.glob("cache/*")) == []


def test_a_stored_model_needs_no_hub(candor, hub, repository, dead_endpoint):
    candor("pull", "acme/Tiny-GGUF")
    hub.downloads()
    assert len(fit(candor, "acme/Tiny-GGUF")["quantizations"]) == 2
    assert hub.downloads() == []
    candor.env["HF_ENDPOINT"] = dead_endpoint
    assert "other quantizations are unknown" in candor("fit", "acme/Tiny-GGUF", *CARD).stderr
    assert candor("fit", "tiny", *CARD).stderr == ""


def test_what_is_no_model_is_named(candor, hub):
    hub.add("acme/Page", {"m-Q8_0.gguf": b"<!DOCTYPE html>" + b" " * 200_000})
    hub.add("acme/Source", {"config.json": b"{}", "model.safetensors": b"x"})
    message = candor.error("fit", "acme/Page", *CARD)
    assert "acme/Page/m-Q8_0.gguf" in message
    assert "HTML" in message
    assert "candor pull acme/Source" in candor.error("fit", "acme/Source", *CARD)


def test_a_model_in_parts(candor, hub, tmp_path):
    model = tiny_model.random_model()
    names = list(model.tensors)
    files = {}
    for part, some in enumerate([names[:9], names[9:]]):
        metadata = model.metadata | {"split.no": part, "split.count": 2}
        shard = tiny_model.TinyModel(metadata, {name: model.tensors[name] for name in some})
        files[f"Q8_0/m-0000{part + 1}-of-00002.gguf"] = shard.write(tmp_path / "part.gguf").read_bytes()
    hub.add("acme/Parts", files)
    assert fit(candor, "acme/Parts")["devices"] == fit(candor, model.write(tmp_path / "whole.gguf"))["devices"]
