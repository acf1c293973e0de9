import errno
import json
import os
import pty
import select
import signal

import machines
import pytest
from machines import GEFORCE, GIB, MIB, RX_7900_XTX, Machine

XTX_FOLDER = Machine.folder(RX_7900_XTX)


@pytest.fixture
def sample(candor, root):
    return lambda: json.loads(candor("top", "--json", "--sysroot", root).stdout)


def test_one_sample(sample, root):
    machines.xtx_beside_ryzen(root).write(f"{XTX_FOLDER}/hwmon/hwmon3/power1_cap", 303_000_000)
    ryzen, xtx = sample()["gpus"]
    assert (ryzen["integrated"], ryzen["power_watts"], ryzen["processes"]) == (True, 123.5, [])
    assert xtx == {
        "name": "Radeon RX 7900 series",
        "pci_address": "0000:03:00.0",
        "driver": "amdgpu",
        "driver_version": None,
        "integrated": False,
        "asleep": False,
        "busy_percent": 37,
        "vram_used_bytes": 6140 * MIB,
        "vram_total_bytes": 24560 * MIB,
        "gtt_used_bytes": 64 * MIB,
        "gtt_total_bytes": 16 * GIB,
        "temperature_celsius": 54,
        "power_watts": 123.5,
        "power_limit_watts": 303,
        "processes": [
            {
                "pid": 4100,
                "name": "llama-server",
                "vram_bytes": 12 * GIB,
                "gtt_bytes": 2 * MIB,
                "evicted_bytes": 6 * GIB,
            },
            {"pid": 4200, "name": "SECRET-game", "vram_bytes": 11 * GIB, "gtt_bytes": 2 * MIB, "evicted_bytes": 0},
        ],
    }


def test_a_client_counts_once_however_many_descriptors_lead_to_it(sample, machine):
    machine.client(900, "gnome-shell", RX_7900_XTX, 300 * MIB, descriptor=6)
    machine.client(900, "gnome-shell", RX_7900_XTX, 50 * MIB, descriptor=7, client_id=77, old_kernel=True)
    machine.client(901, "its-child", RX_7900_XTX, 300 * MIB, client_id=900)
    assert [(one["pid"], one["vram_bytes"]) for one in sample()["gpus"][0]["processes"]] == [(900, 350 * MIB)]


def test_a_client_of_linux_5_15(sample, machine):
    for descriptor in (5, 6):
        fields = f"pdev:\t{RX_7900_XTX.address}\npasid:\t32771\nvram mem:\t4096 kB\ngtt mem:\t2048 kB"
        machine.write(f"proc/900/fdinfo/{descriptor}", fields)
    (client,) = sample()["gpus"][0]["processes"]
    assert (client["vram_bytes"], client["gtt_bytes"], client["evicted_bytes"]) == (4 * MIB, 2 * MIB, None)


def test_what_cannot_be_read_is_not_zero(sample, root, candor):
    machine = Machine(root, RX_7900_XTX, GEFORCE)
    machine.forbid("sys/class/drm/card0/device/gpu_busy_percent", errno.EPERM)
    machine.client(1, "other", RX_7900_XTX, GIB)
    machine.forbid("proc/1/fdinfo")
    seen = sample()
    xtx, geforce = seen["gpus"]
    assert (xtx["busy_percent"], seen["hidden_processes"]) == (None, 1)
    assert (geforce["vram_used_bytes"], geforce["power_watts"], geforce["processes"]) == (None, None, None)
    text = candor("top", "--sysroot", root).stdout
    assert "unknown of unknown" in text
    assert "sudo candor top" in text


def test_a_sleeping_card_is_left_asleep(sample, machine):
    machine.write(f"{XTX_FOLDER}/power/runtime_status", "suspended")
    gpu = sample()["gpus"][0]
    assert (gpu["asleep"], gpu["busy_percent"], gpu["vram_total_bytes"]) == (True, None, 24560 * MIB)


def test_a_pipe_gets_one_plain_sample(candor, machine):
    machine.client(7, "\x1b[2J", RX_7900_XTX, GIB)
    text = candor("top", "--sysroot", machine.root).stdout
    assert "\x1b" not in text
    assert all(words in text for words in ["37%", "6.0 GiB of 24.0 GiB", "54 C", "gnome-shell"])


def test_no_gpu(candor, sample, root):
    machines.wsl2(root)
    assert sample()["gpus"] == []
    assert "no GPU" in candor("top", "--sysroot", root).stdout


def test_a_terminal_follows_changes_and_is_restored(candor, machine):
    screen, terminal = pty.openpty()

    def wait_for(words):
        shown = b""
        while words not in shown:
            assert select.select([screen], [], [], 20)[0]
            assert len(shown) < 100_000
            shown += os.read(screen, 4096)

    with candor.start("top", "--sysroot", machine.root, "--interval", "0.1", stdout=terminal) as process:
        try:
            wait_for(b"6.0 GiB of")
            machine.write(f"{XTX_FOLDER}/mem_info_vram_used", 20 * GIB)
            wait_for(b"20.0 GiB of")
            process.send_signal(signal.SIGINT)
            wait_for(b"\x1b[?25h\x1b[?1049l")
            assert process.wait(20) == -signal.SIGINT
        finally:
            process.kill()
    os.close(screen)
    os.close(terminal)
