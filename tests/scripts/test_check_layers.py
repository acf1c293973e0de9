import subprocess
import sys

import pytest


@pytest.fixture
def check(tmp_path, pytestconfig):
    def run(source, include):
        (tmp_path / source).parent.mkdir(parents=True)
        (tmp_path / source).write_text(f"#pragma once\n#include {include}\n")
        command = [sys.executable, pytestconfig.rootpath / "scripts/check_layers.py", tmp_path]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    return run


@pytest.mark.parametrize(
    ("source", "include"),
    [
        ("cli/run.cpp", '"base/error.h"'),
        ("text/jinja/parser.h", '"text/tokenizer.h"'),
        ("backends/cpu/device.h", '"backends/cpu/simd/avx2.h"'),
        ("engine/devices.cpp", '"backends/vulkan/device.h"'),
        ("base/file.cpp", "<sys/mman.h>"),
        ("store/hub.cpp", "<curl/curl.h>"),
        ("quant/half.h", "<string_view>"),
    ],
)
def test_allows(check, source, include):
    result = check(source, include)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("source", "include", "message"),
    [
        ("base/file.h", '"quant/half.h"', "base/file.h:2: quant/half.h: quant is not in an earlier layer than base"),
        ("base/file.h", "<quant/half.h>", "quant is not in an earlier layer than base"),
        ("plan/ops.h", '"formats/gguf.h"', "formats is not in an earlier layer than plan"),
        ("backends/cpu/a.cpp", '"backends/reference/a.h"', "reference is not in an earlier layer than backends/cpu"),
        ("quant/half.h", '"../cli/flags.h"', "name it from src/"),
        ("cli/run.cpp", "<unistd.h>", "only base may include"),
        ("cli/run.cpp", "<csignal>", "only base may include"),
        ("extras/a.cpp", "<vector>", "its folder is in no layer"),
        ("base/notes.txt", "<vector>", "there are no sources"),
    ],
)
def test_refuses(check, source, include, message):
    result = check(source, include)
    assert result.returncode == 1
    assert message in result.stderr
