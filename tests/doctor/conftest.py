import json

import machines
import pytest


@pytest.fixture
def root(tmp_path):
    return tmp_path / "root"


@pytest.fixture
def machine(root):
    return machines.healthy(root)


@pytest.fixture
def programs(tmp_path):
    """The only folder on the doctor's PATH."""
    folder = tmp_path / "bin"
    folder.mkdir()
    return folder


@pytest.fixture
def doctor(candor, root, programs, tmp_path):
    """The findings by id, for the machine in `root`. The program cannot see this machine's own Ollama."""
    candor.env = {name: value for name, value in candor.env.items() if not name.startswith("HSA_")}
    candor.env |= {"HOME": str(tmp_path / "home"), "PATH": str(programs)}

    def examine(*args, sysroot=root, **options):
        result = candor("doctor", "--json", *(["--sysroot", sysroot] if sysroot else []), *args, status=None, **options)
        assert result.stdout, result.stderr
        listed = json.loads(result.stdout)["findings"]
        findings = {finding["id"]: finding for finding in listed}
        assert len(findings) == len(listed)
        assert all(list(finding) == ["id", "severity", "evidence", "fix"] and finding["evidence"] for finding in listed)
        assert result.returncode == any(finding["severity"] == "error" for finding in listed)
        return findings

    return examine
