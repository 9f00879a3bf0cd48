import json
import os
import sys


def test_our_builds_run_with_the_options_that_change_results(shell):
    ran = shell.tilescope("exec", "--", *shell.program("executed.py"))
    found = json.loads(ran.stdout)
    assert found["error"] < 1e-6 and found["descriptor"]
    assert found["launched"] == [True, True]
    assert found["stages"] == ["cubin", "ptx", "source", "ttir"] and not found["tuned"]
    for fusion in (True, False):
        for debug in (True, False):
            assert found[f"fusion={fusion} debug={debug}"] == [fusion, debug]
    assert found["flushes=True"] and not found["flushes=False"]
    assert found["clusters"] is True
    assert [line for line in ran.stderr.splitlines() if line.startswith("tilescope")] == [
        "tilescope: multiply_add runs Triton's build: it has `num_ctas` over 1, and clusters are not supported"
    ]

    # Triton's build of that kernel is in the cache now, and must not satisfy `--strict`.
    strict = json.loads(shell.tilescope("exec", "--strict", "--", *shell.program("executed.py")).stdout)
    assert strict["clusters"].startswith("Tilescope cannot build multiply_add")


def test_the_checking_mode_saves_only_a_disagreement(shell):
    ran = shell.run(*shell.program("checked.py"), PYTHONPATH=shell.with_package)
    (case,) = (shell.folder / "disagreements").iterdir()
    assert "multiply_add disagrees with Triton's build" in ran.stderr and "not checked" not in ran.stderr
    shell.tilescope("compare", case, case / "tilescope.safetensors", status=1)
    shell.tilescope("run", case, "--device", "interpreter")

    (recorded,) = (shell.folder / "recorded").iterdir()
    figures = json.loads(shell.tilescope("compile", recorded, "--emit", "json").stdout)["triton"]
    assert (figures["source"], figures["version"]) == ("recorded", shell.triton_version)
    shell.tilescope("audit", recorded)
    shell.tilescope("run", recorded, "--asm", recorded / "kernel.ptx", "--device", "emulator")


def test_another_triton_gets_a_clear_message(shell, tmp_path):
    (tmp_path / "triton").mkdir()
    (tmp_path / "triton/__init__.py").write_text("__version__ = '3.2.0'")
    message = "works with Triton 3.6 to 3.9"
    program = ["--", sys.executable, "-c", "import triton"]
    assert message in shell.tilescope("exec", *program, PYTHONPATH=str(tmp_path)).stderr
    assert message in shell.tilescope("exec", "--strict", *program, status=1, PYTHONPATH=str(tmp_path)).stderr
    assert message in shell.tilescope("record", "--out", tmp_path, *program, PYTHONPATH=str(tmp_path)).stderr
    assert message in shell.tilescope("serve", "--triton", sys.executable, status=1, PYTHONPATH=str(tmp_path)).stderr


def test_a_program_keeps_its_status_and_its_sitecustomize_and_imports_no_triton(shell, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("STATUS = 7")
    program = "import sitecustomize, sys, tilescope; sys.exit({'triton', 'torch'} & set(sys.modules) or sitecustomize.STATUS)"
    search_path = os.pathsep.join([str(tmp_path), shell.variables["PYTHONPATH"]])
    shell.tilescope("exec", "--", sys.executable, "-c", program, status=7, PYTHONPATH=search_path)
