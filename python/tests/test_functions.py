import json


def test_prune_keeps_the_fastest_that_fits(shell):
    ran = shell.run(*shell.program("pruned.py"), PYTHONPATH=shell.with_package)
    assert json.loads(ran.stdout) == [{"BM": 128, "BN": 128, "BK": 64}], ran.stderr


def test_show_serves_the_kernel_with_its_helpers(shell):
    found = json.loads(shell.run(*shell.program("shown.py"), PYTHONPATH=shell.with_package).stdout)
    assert found["runner"]["triton"].startswith(shell.triton_version)
    assert found["link"]["specialization"] == {"kernel": "fused"}
    assert "helpers_activate(activate(values))" in found["link"]["source"]
