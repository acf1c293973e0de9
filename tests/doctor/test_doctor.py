import ctypes.util
import errno
import json
import platform
import re
import shutil
from dataclasses import replace
from pathlib import Path

import machines
import pytest
import tiny_model
from doctor_asserts import expect, raised, unknown
from machines import GEFORCE, GIB, LLVMPIPE, MIB, RAPHAEL, RX_7900_XTX, STRIX_HALO, Machine, in_vulkan

XTX_FOLDER = Machine.folder(RX_7900_XTX)


def test_a_healthy_machine_has_nothing_to_report(doctor, machine, candor):
    findings = doctor()
    assert len(findings) == 18
    assert {finding["severity"] for finding in findings.values()} == {"ok"}
    assert candor("doctor", "--sysroot", machine.root).stdout == f"ok: {', '.join(findings)}\n"


def test_rx_570(doctor, root):
    machines.rx_570(root)
    findings = doctor()
    assert raised(findings) == {"rocm-unsupported": "note", "gfx-override": "warning", "no-rebar": "note"}
    expect(findings["rocm-unsupported"], "note", "gfx803", "Vulkan serves it")
    expect(findings["gfx-override"], "warning", "gfx1030", "is gfx803", fix="unset HSA_OVERRIDE_GFX_VERSION")
    expect(findings["no-rebar"], "note", "256 MiB of the 8.0 GiB", fix="Resizable BAR")


def test_7900_xtx_beside_a_ryzen(doctor, root):
    machines.xtx_beside_ryzen(root)
    findings = doctor()
    assert set(raised(findings)) == {"igpu-first", "rocm-unsupported", "apu-memory", "vram-evicted"}
    expect(findings["igpu-first"], "note", "DRM order", "KFD order", fix="ROCR_VISIBLE_DEVICES=1")
    assert "1002:744c!" in findings["igpu-first"]["fix"]
    assert "7900" not in findings["rocm-unsupported"]["evidence"]
    expect(findings["vram-evicted"], "warning", "6.0 GiB", "llama-server (pid 4100)", fix="candor top")


def test_890m(doctor, root):
    machines.radeon_890m(root)
    findings = doctor()
    assert raised(findings) == {"apu-memory": "note", "old-driver": "warning"}
    expect(findings["apu-memory"], "note", "carve-out of 512 MiB", "16.0 GiB", fix=f"pages_limit={24 * GIB // 4096}")
    expect(findings["old-driver"], "warning", "Mesa 24.2.8", "25.0.0", fix="mesa-vulkan-drivers")


def test_strix_halo(doctor, root):
    machines.strix_halo(root)
    findings = doctor()
    assert set(raised(findings)) == {"old-kernel", "apu-memory", "gpu-timeout", "missing-variants"}
    expect(findings["old-kernel"], "warning", "6.16", "6.14.0-33-generic")
    expect(findings["apu-memory"], "note", "carve-out of 96.0 GiB", "15.5 GiB")
    expect(findings["gpu-timeout"], "warning", "last of 1 in its log: amdgpu 0000:c5", fix="amdgpu.lockup_timeout=")
    expect(findings["missing-variants"], "note", "cooperative-matrix", fix="scripts/package")


def test_container(doctor, root, candor):
    machines.container(root)
    findings = doctor()
    assert raised(findings) == {"device-access": "error", "software-only": "error", "hip-runtime": "note"}
    expect(findings["device-access"], "error", "renderD128 is missing in this container", fix="--device /dev/dri")
    expect(findings["software-only"], "error", "llvmpipe", fix="--device /dev/dri")
    expect(findings["gpu-timeout"], "unknown", "Operation not permitted")
    assert unknown(findings) == {"gpu-timeout", "old-driver", "driver-changed", "missing-variants"}
    text = candor("doctor", "--sysroot", root, status=1)
    assert text.stdout.startswith("error: software-only\n")
    assert "  fix:\n    docker run --device /dev/dri" in text.stdout


def test_wsl2(doctor, root, candor):
    machines.wsl2(root)
    findings = doctor()
    assert raised(findings) == {"wsl2": "warning", "software-only": "warning"}
    expect(findings["software-only"], "warning", "WSL2", fix="networkingMode=mirrored")
    expect(findings["wsl2"], "warning", "/dev/dxg", fix="networkingMode=mirrored")
    assert {"device-access", "no-rebar", "apu-memory", "rocm-unsupported", "vram-evicted"} <= unknown(findings)
    assert candor("doctor", "--sysroot", root).stdout.count("WSL2 does not show") == 1


@pytest.mark.parametrize(("kernel", "severity"), [("6.9.12", "warning"), ("6.16-rc1", "ok"), ("7.0.0", "ok")])
def test_kernel_versions_compare_as_numbers(doctor, root, kernel, severity):
    Machine(root, STRIX_HALO, kernel=kernel)
    assert doctor()["old-kernel"]["severity"] == severity


def test_an_igpu_may_be_first_for_rocm_alone(doctor, root):
    machine = Machine(root, RX_7900_XTX, RAPHAEL)
    expect(doctor()["igpu-first"], "ok")
    machine.kfd_node(1, RAPHAEL, 129)
    machine.kfd_node(2, RX_7900_XTX, 128)
    finding = doctor()["igpu-first"]
    expect(finding, "note", "KFD order")
    assert "DRM" not in finding["evidence"]


@pytest.mark.parametrize(
    ("in_container", "error", "evidence", "fix"),
    [
        (False, errno.EACCES, "belongs to the group render", 'usermod -aG render "$USER"'),
        (True, errno.EACCES, "may not open /dev/dri/renderD128", "--group-add"),
        (False, errno.EPERM, "device rules", "DeviceAllow=/dev/dri/renderD128"),
        (False, errno.EIO, "Input/output error", "journalctl"),
    ],
)
def test_a_forbidden_node(doctor, machine, in_container, error, evidence, fix):
    machine.forbid("dev/dri/renderD128", error, machines.RENDER_GROUP)
    if in_container:
        machine.write("proc/1/cgroup", "0::/system.slice/docker-1f.scope")
    expect(doctor()["device-access"], "error", evidence, fix=fix)


def test_a_file_without_permissions_is_a_forbidden_node(doctor, machine):
    (machine.root / "dev/kfd").chmod(0)
    expect(doctor()["device-access"], "note", "may not open /dev/kfd", "Candor does not")
    (machine.root / "dev/dri/renderD128").chmod(0)
    expect(doctor()["device-access"], "error", "may not open /dev/dri/renderD128")


@pytest.mark.parametrize(
    ("driver", "severity", "fix"), [(None, "error", "modprobe amdgpu"), ("vfio-pci", "note", "driverctl")]
)
def test_a_card_that_amdgpu_does_not_run(doctor, root, driver, severity, fix):
    Machine(root, RAPHAEL, replace(RX_7900_XTX, driver=driver)).vulkan(in_vulkan(RAPHAEL))
    expect(doctor()["device-access"], severity, RX_7900_XTX.address, fix=fix)


def test_a_card_that_no_vulkan_driver_lists(doctor, root):
    Machine(root, RAPHAEL, GEFORCE).vulkan(in_vulkan(RAPHAEL), LLVMPIPE)
    findings = doctor()
    expect(findings["no-vulkan-driver"], "error", GEFORCE.address, fix="nvidia")
    assert {"no-rebar", "vram-evicted"} <= unknown(findings)


def test_the_card_that_vulkan_misses_is_named_with_its_own_driver(doctor, root):
    twin = replace(RX_7900_XTX, address="0000:04:00.0")
    machine = Machine(root, RAPHAEL, RX_7900_XTX, twin, GEFORCE)
    machine.vulkan(*map(in_vulkan, [RAPHAEL, RX_7900_XTX, GEFORCE]))
    expect(doctor()["no-vulkan-driver"], "error", twin.address, fix="mesa-vulkan-drivers")
    machine.vulkan(LLVMPIPE)
    expect(doctor()["software-only"], "error", RX_7900_XTX.address, fix="mesa-vulkan-drivers")


def test_a_driver_that_crashes_is_a_finding(doctor, machine, tmp_path):
    """Half of any library, as an interrupted update leaves it, kills the process that loads it."""
    if not ctypes.util.find_library("vulkan"):
        pytest.skip("there is no Vulkan loader")
    library = Path(re.search(r"/\S+/libc\.so\.6", Path("/proc/self/maps").read_text())[0]).read_bytes()
    (tmp_path / "driver.so").write_bytes(library[: len(library) // 2])
    manifest = {"library_path": str(tmp_path / "driver.so"), "api_version": "1.3.0"}
    (tmp_path / "driver.json").write_text(json.dumps({"file_format_version": "1.0.0", "ICD": manifest}))
    machine.see(vulkan=None)
    findings = doctor(env=dict.fromkeys(["VK_ICD_FILENAMES", "VK_DRIVER_FILES"], str(tmp_path / "driver.json")))
    expect(findings["no-vulkan-driver"], "error", "crashed", fix="vulkaninfo")
    expect(findings["no-rebar"], "ok")


def test_vulkan_and_the_environment_are_this_machines_unless_the_folder_has_them(doctor, machine):
    machine.see(vulkan=None, gfx_overrides=None)
    no_driver = dict.fromkeys(["VK_ICD_FILENAMES", "VK_DRIVER_FILES"], str(machine.root / "absent.json"))
    findings = doctor(env=no_driver | {"HSA_OVERRIDE_GFX_VERSION": "11.0.0"})
    expect(findings["no-vulkan-driver"], "error", "7900", fix="mesa-vulkan-drivers")
    expect(findings["gfx-override"], "note", "gfx1100")
    assert {"software-only", "old-driver", "driver-changed", "missing-variants"} <= unknown(findings)


@pytest.mark.parametrize(
    ("driver_id", "version", "severity", "text"),
    [
        (machines.MOLTENVK, 10211, "warning", "MoltenVK 1.2.11"),
        (machines.MOLTENVK, 10400, "ok", "MoltenVK 1.4.0"),
        (machines.RADV, 22 << 22 | 2 << 12 | 99, "warning", "Mesa 22.2.99"),
        (machines.AMDVLK, 2 << 22 | 302, "note", "2.0.302"),
        (machines.NVIDIA, 550 << 22 | 163 << 14 | 1 << 6, "ok", "550.163.1"),
        (0, 1, "unknown", "does not say"),
    ],
)
def test_each_driver_packs_its_version_in_its_own_way(doctor, machine, driver_id, version, severity, text):
    machine.vulkan(in_vulkan(RX_7900_XTX, driver_id=driver_id, driver_version=version))
    expect(doctor()["old-driver"], severity, text)


def test_a_driver_too_old_to_use(doctor, machine):
    machine.vulkan(LLVMPIPE, unusable=["Radeon cannot be used: its driver lacks Vulkan 1.1"])
    assert raised(doctor()) == {"old-driver": "error", "hip-runtime": "note"}


def test_an_unusable_igpu_is_no_error_beside_a_card_that_works(doctor, root):
    machine = Machine(root, RAPHAEL, RX_7900_XTX)
    machine.vulkan(in_vulkan(RX_7900_XTX), unusable=["Radeon Graphics cannot be used: its driver lacks Vulkan 1.1"])
    expect(doctor()["old-driver"], "note", "lacks Vulkan 1.1")
    machine.vulkan(in_vulkan(RAPHAEL), unusable=["Radeon RX cannot be used: its driver lacks Vulkan 1.1"])
    expect(doctor()["old-driver"], "error", "lacks Vulkan 1.1")


def test_what_changed_since_the_last_load(doctor, machine):
    same = {"driver": "radv Mesa 25.0.7", "kernel": "6.17.2-amd64", "mec firmware": "0x000009f6"}
    machine.see(last_used={RX_7900_XTX.address: same})
    expect(doctor()["driver-changed"], "ok", "nothing has changed")
    machine.see(last_used={RX_7900_XTX.address: same | {"driver": "radv Mesa 24.3.4", "mec firmware": "0x1"}})
    finding = doctor()["driver-changed"]
    expect(finding, "note", "24.3.4 to radv Mesa 25.0.7", "mec firmware went from 0x1", fix="candor verify")
    assert "kernel" not in finding["evidence"]


def test_a_load_records_the_versions(doctor, machine, candor, tmp_path):
    if json.loads(candor("devices", "--json").stdout)["devices"][0]["id"] != "vulkan0":
        pytest.skip("there is no Vulkan driver")
    model = tiny_model.scripted_model(["Hello"]).write(tmp_path / "hello.gguf")
    candor("run", model, "Hi", "--device", "vulkan0")
    expect(doctor(sysroot=None)["driver-changed"], "ok", "nothing has changed")
    machine.see(vulkan=None, last_used=None)
    machine.write("proc/sys/kernel/osrelease", "99.1.0")
    expect(doctor()["driver-changed"], "note", f"the kernel went from {platform.release()} to 99.1.0")


@pytest.mark.parametrize(
    ("kernel", "setting", "severity"),
    [
        ("6.19.1", "", "note"),
        ("6.18.9", "0", "ok"),
        ("7.0.1", "10000,0", "note"),
        ("7.0.1", "2000,60000", "ok"),
        ("7.0.1", "-1", "ok"),
        ("6.8.0", "1500", "note"),
    ],
)
def test_a_short_watchdog(doctor, root, kernel, setting, severity):
    Machine(root, RX_7900_XTX, kernel=kernel).write("sys/module/amdgpu/parameters/lockup_timeout", setting)
    expect(doctor()["gpu-timeout"], severity)


def test_a_watchdog_that_may_be_short_and_cannot_be_read(doctor, root):
    Machine(root, RX_7900_XTX, kernel="7.0.1").forbid("sys/module/amdgpu/parameters/lockup_timeout")
    expect(doctor()["gpu-timeout"], "unknown", "lockup_timeout cannot be read")


def test_a_reset_counts_unless_a_timeout_has_told_of_it(doctor, machine):
    reset = "6,3,9,-;amdgpu 0000:03:00.0: amdgpu: GPU reset begin!"
    machine.write("dev/kmsg", reset)
    expect(doctor()["gpu-timeout"], "warning", "GPU reset begin")
    machine.write("dev/kmsg", f"3,2,9,-;amdgpu: ring gfx timeout, but soft recovered\n{reset}")
    expect(doctor()["gpu-timeout"], "warning", "last of 1", "soft recovered")


@pytest.mark.parametrize(
    ("screen", "control", "slept_ms", "sleeps"),
    [
        ("disconnected", "auto", 5000, True),
        ("connected", "auto", 5000, False),
        ("disconnected", "on", 5000, False),
        ("disconnected", "auto", 0, False),
    ],
)
def test_a_card_without_a_screen_empties_when_idle(doctor, root, screen, control, slept_ms, sleeps):
    machine = Machine(root, RAPHAEL, RX_7900_XTX)
    machine.write("sys/class/drm/card1-DP-1/status", screen)
    machine.write(f"{XTX_FOLDER}/power/control", control)
    machine.write(f"{XTX_FOLDER}/power/runtime_suspended_time", slept_ms)
    finding = doctor("--snapshot", "saved")["vram-evicted"]
    if sleeps:
        expect(finding, "note", "sleeps when idle", fix=f"{RX_7900_XTX.address}/power/control")
    else:
        expect(finding, "ok")
    assert doctor(sysroot="saved")["vram-evicted"] == finding


@pytest.mark.parametrize(
    ("card", "in_gtt_mib", "severity", "evidence"),
    [
        (RX_7900_XTX, 6200, "warning", "6.0 GiB that"),
        (RX_7900_XTX, 0, "ok", "no process"),
        (STRIX_HALO, 6200, "note", "overflows into GTT"),
    ],
)
def test_a_spill_that_the_kernel_does_not_call_an_eviction(doctor, root, card, in_gtt_mib, severity, evidence):
    fields = {"drm-total-vram": 8192, "drm-resident-vram": 2048, "drm-resident-gtt": in_gtt_mib, "amd-evicted-vram": 0}
    sizes = "".join(f"{key}:\t{mib} MiB\n" for key, mib in fields.items())
    Machine(root, card).write("proc/7/fdinfo/5", f"drm-pdev:\t{card.address}\n{sizes}")
    expect(doctor()["vram-evicted"], severity, evidence)


def test_an_override_that_rocm_cannot_read(doctor, machine):
    machine.see(gfx_overrides={"HSA_OVERRIDE_GFX_VERSION": "gfx1100"})
    expect(doctor()["gfx-override"], "warning", "ROCm finds no GPU")


@pytest.mark.parametrize(
    ("device_id", "name", "target", "integrated"),
    [
        (0x7310, "W5700X", "gfx1010", False),
        (0x731F, "RX 5600/5700", "gfx1010", False),
        (0x7448, "W7900", "gfx1100", False),
        (0x7551, "R9700", "gfx1201", False),
        (0x1435, "Van Gogh", "gfx1033", True),
    ],
)
def test_a_chip_is_known_without_kfd(doctor, root, device_id, name, target, integrated):
    Machine(root, replace(RX_7900_XTX, device_id=device_id, gfx=0))
    findings = doctor()
    assert re.search(rf"{name}.*\({target}\)", findings["rocm-unsupported"]["evidence"])
    assert ("apu-memory" in raised(findings)) == integrated


def test_what_cannot_be_read_is_unknown(doctor, machine):
    machine.write(f"{XTX_FOLDER}/mem_info_vis_vram_total", "many")
    machine.remove("proc/sys/kernel/osrelease")
    machine.remove("dev/kmsg")
    machine.forbid("proc/900/fdinfo")
    findings = doctor()
    assert not raised(findings)
    assert unknown(findings) == {"no-rebar", "old-kernel", "wsl2", "gpu-timeout", "vram-evicted"}
    expect(findings["no-rebar"], "unknown", "mem_info_vis_vram_total holds no size")


def test_an_old_kernel_does_not_count_evictions(doctor, machine):
    machine.client(901, "ollama", RX_7900_XTX, 900 * MIB, old_kernel=True)
    expect(doctor()["vram-evicted"], "unknown", "does not count")


def test_without_sysfs_no_gpu_is_called_healthy(doctor, machine):
    shutil.rmtree(machine.root / "sys")
    assert {"device-access", "igpu-first", "no-rebar", "apu-memory", "gpu-timeout"} <= unknown(doctor())


def test_a_folder_without_links_or_uevent_files_will_do(doctor, root):
    machine = Machine(root)
    for name, content in {"vendor": "0x1002", "device": "0x67df", "mem_info_vram_total": 4 * GIB}.items():
        machine.write(f"sys/class/drm/card0/device/{name}", content)
    machine.write("sys/class/drm/card0/device/mem_info_vis_vram_total", 256 * MIB)
    machine.write("dev/dri/renderD128")
    findings = doctor()
    expect(findings["no-rebar"], "note", "4.0 GiB")
    expect(findings["device-access"], "ok")


def test_files_saved_on_windows_read_the_same(doctor, root):
    machines.xtx_beside_ryzen(root)
    before = doctor()
    for file in [path for path in root.rglob("*") if path.is_file()]:
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert doctor() == before


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("make", machines.ALL)
def test_a_snapshot_gives_the_same_findings_and_keeps_no_secret(doctor, root, tmp_path, make):
    machine = make(root)
    if make is machines.rx_570:
        machine.forbid("dev/dri/renderD128", group=machines.RENDER_GROUP)
    before = contents(root)
    findings = doctor("--snapshot", "saved")
    assert contents(root) == before
    shutil.rmtree(root)
    assert doctor(sysroot="saved") == findings
    assert not re.search(rb"SECRET|alice|bob|424242|gnome", b"".join(contents(tmp_path / "saved").values()))


def test_this_machine_is_only_read(doctor, candor):
    findings = doctor("--snapshot", "saved", sysroot=None)
    assert not candor.home.exists()
    assert raised(doctor(sysroot="saved")) == raised(findings)


def test_bad_folders_are_refused(candor, doctor, machine):
    assert "is not a folder" in candor.error("doctor", "--sysroot", "absent")
    before = contents(machine.root)
    assert "is not empty" in candor.error("doctor", "--sysroot", machine.root, "--snapshot", machine.root)
    assert contents(machine.root) == before
    for damage in ["{", '{"vulkan": {"gpus": 3}}']:
        machine.write("candor/seen.json", damage)
        assert "seen.json is damaged" in candor.error("doctor", "--sysroot", machine.root)


def test_the_manual_lists_each_finding(doctor, machine):
    manual = (Path(__file__).parents[2] / "docs/troubleshooting.md").read_text()
    listed = set(re.findall(r"^\| `([a-z0-9]+-[a-z-]+|wsl2|moltenvk)` \|", manual, re.M))
    assert listed == set(doctor("--ollama-log", "absent")) | {"vram-in-use", "moltenvk"}  # Those of other systems.
