"""HIP, CUDA and OpenCL as a user meets them: through PoCL, and through the stand-ins of standin/."""

import json
from pathlib import Path

import pytest
import tiny_model

from bench.cards import lavapipe, posing_cards

POCL = Path("/etc/OpenCL/vendors/pocl.icd")
TOOLS = Path(__file__).parents[3] / ".tools"
CLANG = TOOLS / "tidy/bin/clang-22"


@pytest.fixture
def rocm(candor):
    """A Radeon beside a Ryzen's graphics, which comes first. Vulkan has no driver."""
    root = candor.binary.parent / "tests/rocm"
    candor.env |= {"ROCM_PATH": str(root), "STANDIN_CARDS": "gfx1036+,gfx1100", "VK_ICD_FILENAMES": "/no/driver.json"}
    return root


@pytest.fixture
def one_card(candor, rocm):
    """One card that both Vulkan and HIP see."""
    if not lavapipe():
        pytest.skip(".ci/run installs the lavapipe that can pose as a card")
    candor.env |= posing_cards(1, candor.binary, candor.folder) | {"CARD_BUS": "3", "STANDIN_CARDS": "gfx1010"}


@pytest.fixture
def emulated(candor):
    if not CLANG.exists():
        pytest.skip(".ci/run installs the clang that emulates kernels")
    candor.env["STANDIN_CLANG"] = str(CLANG)


@pytest.fixture
def pocl(candor):
    if not POCL.exists():
        pytest.skip("pocl-opencl-icd is not installed")
    candor.env["OCL_ICD_VENDORS"] = str(POCL)


@pytest.fixture
def model(tmp_path):
    return tiny_model.random_model(context=8, layers=1).write(tmp_path / "random.gguf")


def listed(candor, **env):
    listing = json.loads(candor("devices", "--json", env=env).stdout)
    return {device["id"]: device for device in listing["devices"]}, "\n".join(listing["problems"])


def chosen(candor, model, *flags):
    """The device that a load would take, and the notices."""
    result = candor("fit", model, "--json", *flags)
    return json.loads(result.stdout)["devices"][0]["id"], result.stderr


def findings(candor, **env):
    result = candor("doctor", "--json", env=env, status=None)
    return {finding["id"]: finding for finding in json.loads(result.stdout)["findings"]}


@pytest.mark.usefixtures("rocm")
def test_hip_serves_where_vulkan_sees_no_gpu_and_says_so(candor, model):
    device, notices = chosen(candor, model)
    assert device == "hip1"
    assert "Vulkan does not see Stand-in gfx1100, so the model runs through HIP" in notices
    assert "through HIP" not in chosen(candor, model, "--device", "HIP1")[1]
    assert "through HIP" in chosen(candor, model, "--device", "0000:04:00.0")[1]  # As Vulkan's cards are stored.
    found = findings(candor)
    assert found["no-vulkan-driver"]["severity"] == "note"
    assert "hip1 is Stand-in gfx1100 (HIP 6.3.42134, gfx1100)" in found["hip-runtime"]["evidence"]


@pytest.mark.usefixtures("rocm")
def test_the_runtime_decides_which_cards_are_visible(candor):
    devices, _ = listed(candor, HIP_VISIBLE_DEVICES="1")
    assert (devices["hip0"]["pci_address"], "hip1" in devices) == ("0000:04:00.0", False)
    _, problems = listed(candor, HIP_VISIBLE_DEVICES="", HSA_OVERRIDE_GFX_VERSION="10.3")
    assert 'HIP_VISIBLE_DEVICES is "" and HSA_OVERRIDE_GFX_VERSION is "10.3"' in problems


@pytest.mark.usefixtures("one_card")
def test_one_card_through_two_apis_is_one_device(candor, model):
    devices, _ = listed(candor)
    assert (devices["vulkan0"]["same_card_as"], devices["hip0"]["same_card_as"]) == (None, "vulkan0")
    assert "vulkan0 and hip0 are one card" in candor.error("fit", model, "--device", "vulkan0,hip0")
    assert "GPU number 2" in candor.error("fit", model, "-ts", "1,1")
    assert chosen(candor, model, "--device", "0000:03:00.0")[0] == "vulkan0"
    candor("config", "--device", "hip0")
    assert json.loads(candor("config", "--json").stdout)["device"] == "hip:0000:03:00.0"
    assert chosen(candor, model)[0] == "hip0"


@pytest.mark.usefixtures("one_card")
def test_hip_is_not_loaded_while_vulkan_serves(candor, model):
    candor.env["LD_DEBUG"] = "files"
    assert "libamdhip64" not in chosen(candor, model)[1]
    assert "libamdhip64" in chosen(candor, model, "--device", "hip0")[1]


@pytest.mark.usefixtures("one_card")
def test_a_stored_back_end_that_has_lost_the_card_is_named(candor, model):
    candor("config", "--allow", "split")
    (stored,) = candor.folder.rglob("config.json")
    stored.write_text(json.dumps(json.loads(stored.read_text()) | {"backend": "HIP"}))
    assert chosen(candor, model)[0] == "hip0"
    candor.env["STANDIN_CARDS"] = "gfx1036+"
    assert "HIP has no discrete GPU, and it is the back end that `candor tune` chose" in candor.error("fit", model)


@pytest.mark.usefixtures("rocm")
def test_the_doctor_tries_the_compiler(candor):
    finding = findings(candor, STANDIN_REFUSES="KERNEL")["hip-runtime"]
    assert finding["severity"] != "ok"
    assert "an empty kernel for hip1: hiprtc cannot compile it" in finding["evidence"]


@pytest.mark.usefixtures("rocm")
def test_a_runtime_that_crashes_stops_nothing(candor, model):
    candor.env["STANDIN_FAULT"] = "init -1"
    assert "HIP's runtime crashed or hung" in listed(candor)[1]
    device, notices = chosen(candor, model, "--allow", "cpu")
    assert (device, "HIP's runtime crashed" in notices) == ("cpu", True)
    assert findings(candor)["hip-runtime"]["severity"] == "warning"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "which has no lib/libamdhip64.so.6 or .7"),
        ({"libamdhip64.so.7": None}, "libamdhip64.so.7 cannot be loaded"),
        ({"libamdhip64.so.6": "rocm/lib/libamdhip64.so.6"}, "but not its compiler, libhiprtc.so.6"),
        ({"libamdhip64.so.5": "rocm/lib/libamdhip64.so.6"}, "is of ROCm 5"),
        (dict.fromkeys(["libamdhip64.so.6", "libhiprtc.so.6"], "cuda/lib/libcuda.so.1"), "lacks hipInit"),
    ],
)
def test_a_broken_installation_is_a_finding(candor, tmp_path, files, message):
    folder = tmp_path / "rocm/lib"
    folder.mkdir(parents=True)
    for name, source in files.items():
        (folder / name).write_bytes((candor.binary.parent / "tests" / source).read_bytes() if source else b"damaged")
    candor.env["ROCM_PATH"] = str(folder.parent)
    assert message in listed(candor)[1]
    finding = findings(candor)["hip-runtime"]
    assert message in finding["evidence"]
    assert finding["severity"] in ("note", "warning")


@pytest.mark.parametrize(
    ("variable", "below"),
    [("ROCM_PATH", "core/lib"), ("VIRTUAL_ENV", "lib/python3.12/site-packages/_rocm_sdk_core/lib")],
)
def test_finds_therocks_layouts(candor, rocm, tmp_path, variable, below):
    folder = tmp_path / "sdk" / below
    folder.mkdir(parents=True)
    for name in ("libamdhip64.so.7", "libhiprtc.so.7"):
        (folder / name).symlink_to(rocm / "lib/libamdhip64.so.6")
    assert "hip1" in listed(candor, **{"ROCM_PATH": ""} | {variable: str(tmp_path / "sdk")})[0]


def test_the_real_hip_has_every_entry_point(candor):
    root = TOOLS / "compilers"
    if not root.exists():
        pytest.skip(".ci/run installs HIP")
    devices, problems = listed(candor, ROCM_PATH=str(root), LD_PRELOAD=str(root / "lib/libstdc++.so.6"))
    assert "hip0" in devices or "libamdhip64.so.6) finds no GPU" in problems


def test_cuda_goes_through_the_same_code(candor, model):
    root = candor.binary.parent / "tests/cuda"
    candor.env |= {"LD_LIBRARY_PATH": str(root / "lib"), "CUDA_PATH": str(root), "STANDIN_CARDS": "sm_90"}
    candor.env["VK_ICD_FILENAMES"] = "/no/driver.json"
    assert chosen(candor, model)[0] == "cuda0"
    # Its kernels do nothing, and the check that every GPU gets must see that.
    assert "computes wrongly" in candor.error("run", model, "a", "--raw", "-n", 1)


@pytest.mark.usefixtures("one_card", "emulated")
def test_tune_records_a_clear_winner_and_nothing_replaces_it_silently(candor, model):
    slow = {"STANDIN_WAIT_MS": "100", "CANDOR_TUNING": "on"}
    result = candor("tune", model, "--device", "all", "--time", "1s", "--json", env=slow, timeout=600)
    assert json.loads(result.stdout)["backends"]["fastest"] == "vulkan0"
    assert json.loads(candor("config", "--json").stdout)["backend"] == "Vulkan"

    candor.env["VK_ICD_FILENAMES"] = "/no/driver.json"
    assert "Vulkan has no GPU, and it is the back end that `candor tune` chose" in candor.error("fit", model)
    candor("config", "--device", "auto")
    assert chosen(candor, model)[0] == "hip0"


@pytest.mark.usefixtures("one_card")
def test_a_back_end_that_fails_is_left_out_of_the_race(candor, model):
    flags = ["bench", model, "--device", "all", "-p", 4, "-n", 2]
    assert "pass -r 3 or more" in candor.error(*flags, "-r", 2)
    result = candor(*flags, "-r", 3)
    assert "hip0 is left out" in result.stderr
    assert "There is no other back end to compare it with." in result.stdout


@pytest.mark.usefixtures("pocl")
def test_a_processor_under_opencl_is_used_only_when_named(candor, model):
    devices, _ = listed(candor)
    assert (devices["opencl0"]["kind"], devices["opencl0"]["api"]) == ("software GPU", "OpenCL")
    assert chosen(candor, model)[0] != "opencl0"
    assert "opencl0 is " in findings(candor)["opencl-runtime"]["evidence"]


@pytest.mark.usefixtures("pocl")
def test_bench_names_a_winner_only_beyond_the_others_range(candor, model):
    result = candor("bench", model, "--device", "all", "-p", 4, "-n", 4, "-r", 3, "-o", "json", timeout=600)
    (race,) = json.loads(result.stdout)
    assert [measure["name"] for measure in race["measures"]] == ["pp4", "tg4", "largest context"]
    for measure in race["measures"][:2]:
        ranges = measure["ranges"]
        assert {"vulkan0", "opencl0"} <= ranges.keys()
        best = max(ranges, key=lambda device: ranges[device]["lowest"])
        is_clear = all(other["highest"] < ranges[best]["lowest"] for device, other in ranges.items() if device != best)
        assert measure["winner"] == (best if is_clear else None)
    context = race["measures"][2]
    # Both hold all that the model allows.
    assert [context["ranges"][device]["median"] for device in ("vulkan0", "opencl0")] == [8, 8]
    assert context["winner"] is None


@pytest.mark.usefixtures("pocl")
def test_a_real_model_answers_through_opencl(online_candor, real_model):
    question = "What is the capital of France?"
    flags = ["--device", "opencl0", "-n", 10, "--temp", 0, "-c", 256]
    result = online_candor("run", real_model, question, *flags, env={"OCL_ICD_VENDORS": str(POCL)}, timeout=900)
    assert "capital of France is Paris" in result.stdout
    assert " on opencl0 " in result.stderr
    assert "notice" not in result.stderr
