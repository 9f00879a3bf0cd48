import json
import shutil

import pytest


@pytest.fixture(scope="module")
def recorded(shell):
    ran = shell.tilescope("record", "--out", "out", "--tensors", "--", *shell.program("interpreted.py"), TRITON_INTERPRET="1")
    return ran, sorted((shell.folder / "out").iterdir())


def read(folder, name):
    return json.loads((folder / name).read_text())


def test_each_distinct_kernel_has_a_folder_with_its_counts(recorded):
    _, folders = recorded
    found = []
    for folder in folders:
        recording = read(folder, "recording.json")
        assert recording["version"] == 1 and recording["notes"] == []
        block = read(folder, "source.json")["constants"]["BLOCK"]
        found.append((recording["kernel"], block, recording["launches"], recording.get("autotune", "")))
    assert sorted(found) == [
        ("corner", 16, 1, ""),
        ("fused", 16, 0, "tried"),
        ("fused", 32, 1, "winner"),
        ("fused", 64, 3, ""),
        ("pair", 16, 1, ""),
    ]


def test_the_program_is_unchanged_and_a_failure_costs_one_kernel(shell, recorded):
    ran, _ = recorded
    assert ran.stdout == shell.run(*shell.program("interpreted.py"), TRITON_INTERPRET="1").stdout
    assert ran.stderr.count("unrecordable is not recorded") == 1


def test_each_folder_replays_to_its_outputs_from_its_ir_and_its_python(shell, recorded):
    for folder in recorded[1]:
        for kernel in (folder, folder / "kernel.py"):
            report = json.loads(shell.tilescope("run", kernel, "--device", "interpreter", "--json").stdout)
            assert report["replay"]["agrees"] is True, kernel


def test_a_replay_that_differs_fails(shell, recorded):
    folder = shutil.copytree(recorded[1][-1], shell.folder / "edited")
    kernel = folder / "kernel.py"
    kernel.write_text(kernel.read_text().replace("+ 1)", "+ 7)"))
    assert "differ from the recorded ones" in shell.tilescope("run", kernel, "--device", "interpreter", status=1).stdout


def test_every_command_takes_a_folder(shell, recorded):
    folder = recorded[1][1]
    shell.tilescope("check", folder)
    shell.tilescope("sweep", folder, "--device", "emulator", "--warps", "1,2")
    built = json.loads(shell.tilescope("compile", folder, "--emit", "json", "--triton", shell.triton_python).stdout)
    assert (built["triton"]["source"], built["triton"]["version"]) == ("compiled", shell.triton_version)


def test_a_later_format_is_refused(shell, recorded):
    folder = shutil.copytree(recorded[1][0], shell.folder / "later")
    (folder / "recording.json").write_text('{"version": 2}')
    assert "of version 2" in shell.tilescope("check", folder, status=1).stderr
