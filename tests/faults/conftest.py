import json
from pathlib import Path

import pytest
import tiny_model


@pytest.fixture
def card(candor, pytestconfig):
    """Makes lavapipe `candor`'s one GPU, under the fault layer. Calling it gives the environment for a fault."""
    drivers = [*pytestconfig.rootpath.glob(".tools/vulkan/share/vulkan/icd.d/lvp_icd*.json")]
    if not drivers:
        pytest.skip("the system's lavapipe may have no memory budget; .ci/run installs one that has")
    layer = {
        "name": "VK_LAYER_CANDOR_faults",
        "type": "GLOBAL",
        "library_path": str(Path(candor.binary).parent / "tests" / "libfault_layer.so"),
        "api_version": "1.3.0",
        "implementation_version": "1",
        "description": "Faults",
        "functions": {
            "vkGetInstanceProcAddr": "fault_instance_function",
            "vkGetDeviceProcAddr": "fault_device_function",
        },
    }
    (candor.folder / "layer.json").write_text(json.dumps({"file_format_version": "1.1.0", "layer": layer}))
    candor.env |= {
        "VK_ICD_FILENAMES": str(drivers[0]),
        "VK_LAYER_PATH": str(candor.folder),
        "VK_INSTANCE_LAYERS": layer["name"],
    }
    return lambda fault, amount=0: {"FAULT": fault, "FAULT_AMOUNT": str(amount)}


@pytest.fixture
def model(tmp_path):
    random = tiny_model.random_model(context=2048)
    random.tensors = {
        name: tensor.astype("float16") if tensor.ndim == 2 else tensor for name, tensor in random.tensors.items()
    }
    return random.write(tmp_path / "random.gguf")
