"""A driver that poses as MoltenVK: the loader hides it from those who do not ask, and it reports the subset."""

import json
import shutil
from pathlib import Path

import pytest
from test_faults import right_text, run


@pytest.fixture
def moltenvk(candor, card):
    """The path of the library, which is the layer under MoltenVK's name."""
    library = candor.folder / "libMoltenVK.so"
    layer = json.loads((candor.folder / "layer.json").read_text())
    shutil.copyfile(layer["layer"]["library_path"], library)
    layer["layer"]["library_path"] = str(library)
    (candor.folder / "layer.json").write_text(json.dumps(layer))
    manifest = Path(candor.env["VK_ICD_FILENAMES"])
    driver = json.loads(manifest.read_text())
    driver["file_format_version"] = "1.0.1"
    driver["ICD"]["is_portability_driver"] = True
    manifest.write_text(json.dumps(driver))
    candor.env["CARD_IS_MOLTENVK"] = "1"
    return library


def test_a_model_runs_on_the_plain_kernels(candor, moltenvk, model):
    result = run(candor, model)
    assert (result.stdout, "notice" in result.stderr) == (right_text(candor, model), False)
    assert " on vulkan0 " in result.stderr


def test_the_doctor_names_the_copy(candor, moltenvk):
    findings = {one["id"]: one for one in json.loads(candor("doctor", "--json", status=None).stdout)["findings"]}
    assert str(moltenvk) in findings["moltenvk"]["evidence"]
    assert "has MoltenVK" in findings["old-driver"]["evidence"]
