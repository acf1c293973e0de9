"""Writes the /sys, /proc and /dev of made-up machines, laid out and spelled as the kernel does it."""

import errno
import json
from dataclasses import dataclass, replace

MIB = 1 << 20
GIB = 1 << 30
RENDER_GROUP = 105

# VkDriverId
AMDVLK, RADV, NVIDIA, LAVAPIPE, MOLTENVK = 2, 3, 4, 13, 14


@dataclass(frozen=True)
class Card:
    name: str
    address: str
    device_id: int
    gfx: int = 0
    vram: int = 0
    gtt: int = 16 * GIB
    visible: int | None = None
    vendor_id: int = 0x1002
    driver: str | None = "amdgpu"


RX_570 = Card("AMD Radeon RX 570 Series", "0000:01:00.0", 0x67DF, 80003, 8 * GIB, visible=256 * MIB)
RX_7900_XTX = Card("AMD Radeon RX 7900 XTX", "0000:03:00.0", 0x744C, 110000, 24560 * MIB)
RAPHAEL = Card("AMD Radeon Graphics", "0000:12:00.0", 0x164E, 100306, 512 * MIB)
RADEON_890M = Card("AMD Radeon 890M", "0000:c1:00.0", 0x150E, 110500, 512 * MIB)
STRIX_HALO = Card("Radeon 8060S Graphics", "0000:c5:00.0", 0x1586, 110501, 96 * GIB)
GEFORCE = Card("NVIDIA GeForce RTX 4070", "0000:02:00.0", 0x2786, vendor_id=0x10DE, driver="nvidia")
LLVMPIPE = {"name": "llvmpipe", "software": True, "driver": "llvmpipe Mesa 25.0.7", "driver_id": LAVAPIPE}


def in_vulkan(card, mesa=(25, 0, 7), **changes):
    return {
        "name": card.name,
        "vendor_id": card.vendor_id,
        "device_id": card.device_id,
        "identity": card.address,
        "driver": "radv Mesa {}.{}.{}".format(*mesa),
        "driver_id": RADV,
        "driver_version": mesa[0] << 22 | mesa[1] << 12 | mesa[2],
        "rungs_offered": ["plain", "subgroup"],
    } | changes


class Machine:
    """A machine on which all is well, until a test changes it. The cards take their nodes in the order given."""

    def __init__(self, root, *cards, kernel="6.17.2-amd64", memory=32 * GIB):
        self.root = root
        self.write("proc/sys/kernel/osrelease", kernel)
        self.write("proc/meminfo", f"MemTotal:       {memory >> 10} kB\nMemFree:          123456 kB")
        self.write("etc/group", f"root:x:0:\nvideo:x:44:alice\nrender:x:{RENDER_GROUP}:bob\nalice:x:1000:")
        self.write("dev/kmsg", "6,1,0,-;Linux version 6\n6,2,9,-;usb 1-1: SerialNumber: SECRET")
        self.pci_device("0000:00:14.0", 0x1022, 0x790B, "piix4_smbus", 0x0C0500)
        for index, card in enumerate(cards):
            self.add(index, card)
        self.seen = {
            "runtimes": {"HIP": {}, "CUDA": {}, "OpenCL": {}},
            "gfx_overrides": {},
            "last_used": {},
            "ollama_log": {},
        }
        self.vulkan(*map(in_vulkan, cards), LLVMPIPE)

    def write(self, path, content=""):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{content}\n")

    def link(self, path, target):
        link = self.root / path
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to("../" * path.count("/") + target)

    def remove(self, path):
        (self.root / path).unlink()

    def forbid(self, path, error=errno.EACCES, group="-"):
        """Permissions would not stop a test that runs as root, so this says it as a snapshot does."""
        (self.root / "candor").mkdir(exist_ok=True)
        with (self.root / "candor/failures").open("a") as failures:
            failures.write(f"{error} {group} /{path}\n")

    def see(self, **facts):
        """Sets what is not a file. A fact that is None is left for the program to find out."""
        self.seen = {key: value for key, value in (self.seen | facts).items() if value is not None}
        self.write("candor/seen.json", json.dumps(self.seen))

    def vulkan(self, *gpus, **more):
        self.see(vulkan={"gpus": gpus, "rungs_built": ["plain", "subgroup"]} | more)

    @staticmethod
    def folder(card):
        return f"sys/devices/pci0000:00/{card.address}"

    def pci_device(self, address, vendor_id, device_id, driver, kind):
        folder = f"sys/devices/pci0000:00/{address}"
        self.write(f"{folder}/vendor", f"{vendor_id:#06x}")
        self.write(f"{folder}/device", f"{device_id:#06x}")
        self.write(f"{folder}/class", f"{kind:#08x}")
        bound = f"DRIVER={driver}\n" if driver else ""
        self.write(f"{folder}/uevent", f"{bound}PCI_ID={vendor_id:04X}:{device_id:04X}\nPCI_SLOT_NAME={address}")
        self.link(f"sys/bus/pci/devices/{address}", folder)
        if driver:
            self.link(f"{folder}/driver", f"sys/bus/pci/drivers/{driver}")

    def add(self, index, card):
        self.pci_device(card.address, card.vendor_id, card.device_id, card.driver, 0x030000)
        if card.driver in (None, "vfio-pci"):
            return
        folder = self.folder(card)
        for node in (f"card{index}", f"renderD{128 + index}"):
            self.link(f"{folder}/drm/{node}/device", folder)
            self.link(f"sys/class/drm/{node}", f"{folder}/drm/{node}")
            self.write(f"dev/dri/{node}")
        self.write(f"sys/class/drm/card{index}-DP-1/status", "connected")
        if card.driver == "nvidia":
            self.write("dev/nvidiactl")
        if card.driver != "amdgpu":
            return
        files = {
            "mem_info_vram_total": card.vram,
            "mem_info_vram_used": card.vram // 4,
            "mem_info_vis_vram_total": card.visible or card.vram,
            "mem_info_vis_vram_used": 16 * MIB,
            "mem_info_gtt_total": card.gtt,
            "mem_info_gtt_used": 64 * MIB,
            "gpu_busy_percent": 37,
            "unique_id": "SECRET",
            "power/runtime_status": "active",
            "fw_version/mec_fw_version": "0x000009f6",
            "fw_version/uvd_fw_version": "0x00000000",
            f"hwmon/hwmon{index + 2}/temp1_input": 54000,
            f"hwmon/hwmon{index + 2}/power1_{'input' if card.device_id < 0x2000 else 'average'}": 123_500_000,
        }
        for name, content in files.items():
            self.write(f"{folder}/{name}", content)
        self.write("sys/module/amdgpu/parameters/lockup_timeout")
        self.write("dev/kfd")
        self.write("sys/class/kfd/kfd/topology/nodes/0/properties", "simd_count 0\ndevice_id 0\ndrm_render_minor 0")
        self.kfd_node(index + 1, card, 128 + index)

    def kfd_node(self, node, card, render_minor):
        self.write(
            f"sys/class/kfd/kfd/topology/nodes/{node}/properties",
            f"simd_count 192\ngfx_target_version {card.gfx}\nvendor_id 4098\ndevice_id {card.device_id}\n"
            f"drm_render_minor {render_minor}\nunique_id 424242424242",
        )

    def client(self, pid, name, card, vram, evicted=0, descriptor=5, client_id=None, old_kernel=False):
        self.write(f"proc/{pid}/comm", name)
        self.write(f"proc/{pid}/fdinfo/0", "pos:\t0\nflags:\t02")
        memory = f"drm-memory-vram:\t{vram >> 10} KiB\ndrm-memory-gtt: \t2048 KiB"
        if not old_kernel:
            memory = f"drm-resident-gtt:\t2 MiB\ndrm-resident-vram:\t{vram >> 10} KiB\n{memory}"
            memory += f"\namd-evicted-vram:\t{evicted >> 10} KiB"
        self.write(
            f"proc/{pid}/fdinfo/{descriptor}",
            f"pos:\t0\ndrm-driver:\tamdgpu\ndrm-client-id:\t{client_id or pid}\ndrm-pdev:\t{card.address}\n{memory}",
        )


def healthy(root):
    machine = Machine(root, RX_7900_XTX)
    machine.client(900, "gnome-shell", RX_7900_XTX, 300 * MIB)
    return machine


def rx_570(root):
    machine = Machine(root, RX_570, kernel="6.1.0-28-amd64")
    machine.vulkan(in_vulkan(RX_570, mesa=(22, 3, 6)), LLVMPIPE)
    machine.see(gfx_overrides={"HSA_OVERRIDE_GFX_VERSION": "10.3.0"})
    return machine


def xtx_beside_ryzen(root):
    machine = Machine(root, RAPHAEL, RX_7900_XTX)
    machine.client(4100, "llama-server", RX_7900_XTX, 12 * GIB, evicted=6 * GIB)
    machine.client(4200, "SECRET-game", RX_7900_XTX, 11 * GIB)
    return machine


def radeon_890m(root):
    machine = Machine(root, RADEON_890M)
    machine.vulkan(in_vulkan(RADEON_890M, mesa=(24, 2, 8)), LLVMPIPE)
    return machine


def strix_halo(root):
    machine = Machine(root, replace(STRIX_HALO, gtt=15872 * MIB), kernel="6.14.0-33-generic", memory=31 * GIB)
    machine.vulkan(in_vulkan(STRIX_HALO, rungs_offered=["cooperative-matrix", "plain", "subgroup"]), LLVMPIPE)
    machine.write(
        "dev/kmsg",
        "6,1,0,-;amdgpu 0000:c5:00.0: amdgpu: ring comp_1.2.0 uses VM inv eng 4 on hub 0\n"
        "3,2,9,-;amdgpu 0000:c5:00.0: amdgpu: ring comp_1.2.0 timeout, signaled seq=10, emitted seq=12\n"
        " SUBSYSTEM=pci\n3,3,9,-;amdgpu 0000:c5:00.0: amdgpu: Process SECRET pid 7",
    )
    return machine


def container(root):
    """It sees the host's sysfs, but was given no device."""
    machine = Machine(root, RX_7900_XTX)
    for node in ("dri/card0", "dri/renderD128", "kfd"):
        machine.remove(f"dev/{node}")
    machine.write(".dockerenv")
    machine.forbid("dev/kmsg", errno.EPERM)
    machine.forbid("sys/class/kfd/kfd/topology/nodes/1/properties", errno.EPERM)
    machine.vulkan(LLVMPIPE)
    return machine


def wsl2(root):
    machine = Machine(root, kernel="6.6.87.2-microsoft-standard-WSL2")
    machine.pci_device("1a2b:00:00.0", 0x1414, 0x008E, "dxgkrnl", 0x030200)
    machine.write("dev/dxg")
    return machine


ALL = [healthy, rx_570, xtx_beside_ryzen, radeon_890m, strix_halo, container, wsl2]
