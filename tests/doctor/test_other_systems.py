"""Snapshots of Windows and macOS, written for these tests."""

import json

import pytest
from doctor_asserts import expect, raised

GiB = 1 << 30
RADEON = {"name": "AMD Radeon RX 6800", "vendor_id": 0x1002, "device_id": 0x73BF, "pci_address": "0000:03:00.0"}
RADEON |= {"driver_version": "32.0.1 (Adrenalin 25.1.1)", "vram_bytes": 16 * GiB, "vram_used_bytes": GiB}
LISTED = {"name": RADEON["name"], "vendor_id": 0x1002, "device_id": 0x73BF, "identity": "0000:03:00.0"}
LISTED |= {"driver": "AMD proprietary driver 25.1.1", "driver_id": 1}


@pytest.fixture
def snapshot(root):
    def write(system, adapter, listed=()):
        (root / "candor").mkdir(parents=True, exist_ok=True)
        report = {"system": system} | ({"adapters": [adapter]} if adapter else {})
        (root / "candor/adapters.json").write_text(json.dumps(report))
        (root / "candor/seen.json").write_text(json.dumps({"vulkan": {"gpus": listed}, "ollama_log": {}}))

    return write


def test_a_healthy_radeon_on_windows_raises_nothing(doctor, snapshot):
    snapshot("windows", RADEON, [LISTED])
    findings = doctor()
    assert not raised(findings)
    assert not {"wsl2", "old-kernel", "hip-runtime"} & set(findings)
    assert "Adrenalin 25.1.1" in findings["old-driver"]["evidence"]


@pytest.mark.parametrize(
    ("change", "evidence", "fix"),
    [
        ({"problem": 22}, "disabled in Device Manager", "devmgmt.msc"),
        ({"problem": 43}, "problem code 43", "amd.com"),
        ({"driver": "BasicDisplay", "name": "Basic Display Adapter"}, "Radeon RX 6800", "amd.com"),
    ],
)
def test_a_card_that_windows_has_not_started(doctor, snapshot, change, evidence, fix):
    snapshot("windows", RADEON | change)
    findings = doctor()
    expect(findings["device-access"], "error", evidence, fix=fix)
    assert "sudo" not in json.dumps(findings)


@pytest.mark.parametrize("adapter", [RADEON, {"name": "Apple M2", "vendor_id": 0x106B}])
def test_a_mac_without_moltenvk(doctor, snapshot, adapter):
    snapshot("macos", adapter)
    expect(doctor()["no-vulkan-driver"], "error", adapter["name"], fix="brew install molten-vk")


def test_what_other_programs_hold(candor, doctor, snapshot, root):
    snapshot("windows", RADEON | {"vram_used_bytes": 9 * GiB}, [LISTED])
    expect(doctor()["vram-in-use"], "note", "9.0 GiB of the 16.0 GiB", fix="candor top")
    [gpu] = json.loads(candor("top", "--json", "--sysroot", root).stdout)["gpus"]
    assert (gpu["vram_used_bytes"], gpu["busy_percent"], gpu["processes"]) == (9 * GiB, None, None)
    assert "driver 32.0.1 (Adrenalin 25.1.1)" in candor("top", "--sysroot", root).stdout


def test_gpus_that_cannot_be_listed_are_unknown(doctor, snapshot):
    snapshot("windows", None)
    assert doctor()["device-access"]["severity"] == "unknown"


def test_a_damaged_report_is_named(candor, snapshot, root):
    snapshot("windows", {"name": 7})
    assert "adapters.json is damaged" in candor.error("top", "--sysroot", root)
