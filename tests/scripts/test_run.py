"""scripts/run, in a checkout whose program is a shell script and on a machine whose package manager is a stand-in."""

import os
import shutil
import subprocess

import pytest

PROJECT = """cmake_minimum_required(VERSION 3.25)
project(StandIn NONE)
file(GLOB sources CONFIGURE_DEPENDS *.sh)
add_custom_command(OUTPUT built COMMAND cp ${sources} candor COMMAND touch built DEPENDS ${sources})
add_custom_target(candor DEPENDS built)
"""


def write_program(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


class Machine:
    def __init__(self, folder, project):
        self.folder = folder
        self.checkout = folder / "a checkout"
        shutil.copytree(project / "scripts", self.checkout / "scripts")
        shutil.copy(project / "CMakePresets.json", self.checkout)
        (self.checkout / "CMakeLists.txt").write_text(PROJECT)
        write_program(self.checkout / "program.sh", 'cat "$@"')
        self.tools = folder / "bin"
        self.tools.mkdir()
        self.tool("id", "echo 0")
        self.tool("apt-get", 'echo "$*" >>apt.log; cat; echo noise')
        self.tool("sudo", 'printf "sudo " >>apt.log; "$@"')
        self.lacks()

    def tool(self, name, body):
        write_program(self.tools / name, body)

    def lacks(self, *packages):
        absent = "|".join(packages) or "nothing"
        self.tool(
            "dpkg-query", f'for p; do case $p in {absent}) s=not-;; *) s=;; esac; echo " ${{s}}installed:$p "; done'
        )

    def run(self, *arguments, **environment):
        inherited = {name: value for name, value in os.environ.items() if name != "CANDOR_NO_INSTALL"}
        return subprocess.run(
            [self.checkout / "scripts/run", *arguments],
            cwd=self.folder,
            env=inherited | {"PATH": f"{self.tools}:{os.environ['PATH']}"} | environment,
            input="piped",
            capture_output=True,
            text=True,
            check=False,
        )

    def apt_calls(self):
        log = self.folder / "apt.log"
        return log.read_text().splitlines() if log.exists() else []


@pytest.fixture
def machine(tmp_path, pytestconfig):
    return Machine(tmp_path, pytestconfig.rootpath)


def test_the_program_alone_has_the_streams_the_folder_and_the_status(machine):
    (machine.folder / "my file").write_text(" relative")
    first, second = machine.run("-", "my file"), machine.run("-", "my file")
    assert first.stdout == second.stdout == "piped relative"
    assert second.stderr == ""
    assert machine.apt_calls() == []

    write_program(machine.checkout / "program.sh", "exit 7")
    assert machine.run().returncode == 7


@pytest.mark.parametrize("user", [0, 1000])
def test_installs_only_what_is_missing_and_says_so(machine, user):
    machine.tool("id", f"echo {user}")
    machine.lacks("glslc", "libfmt-dev", "libcurl4-openssl-dev", "libgtest-dev")  # The other libcurl will do.
    result = machine.run()
    assert result.stdout == "piped"
    assert result.stderr.startswith("Installing glslc libfmt-dev\n")
    update, install = machine.apt_calls()
    assert update.endswith(" update")
    assert install.endswith(" --no-remove glslc libfmt-dev")
    assert install.startswith("sudo ") == (user != 0)


def test_a_failed_installation_names_the_ways_out(machine):
    machine.lacks("glslc")
    machine.tool("apt-get", "exit 100")
    result = machine.run()
    assert (result.returncode, result.stdout) == (1, "")
    assert "apt-get install --no-install-recommends glslc\n  or set CANDOR_NO_INSTALL=1" in result.stderr
    assert machine.run(CANDOR_NO_INSTALL="1").stdout == "piped"


def test_a_failed_configuration_lists_what_is_needed(machine):
    (machine.checkout / "CMakeLists.txt").write_text(PROJECT + "find_package(Absent REQUIRED)")
    result = machine.run()
    assert result.returncode == 1
    assert "CMake 3.25 or later" in result.stderr


def test_a_failed_build_does_not_run_the_old_program(machine):
    assert machine.run().stdout == "piped"
    write_program(machine.checkout / "program.sh", "echo new")
    machine.tool("cp", "echo broken; exit 1")
    result = machine.run()
    assert (result.returncode, result.stdout) == (1, "")
    assert "broken" in result.stderr


def test_a_copied_checkout_builds_its_own_sources(machine):
    assert machine.run().stdout == "piped"
    machine.checkout = shutil.copytree(machine.checkout, machine.folder / "copy")
    write_program(machine.checkout / "program.sh", "echo copy")
    assert machine.run().stdout == "copy\n"
