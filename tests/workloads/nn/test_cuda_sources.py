"""Training's generated kernels compile for CUDA, which needs NVRTC and no GPU."""

import subprocess

import pytest


@pytest.mark.parametrize("device", ["opencl"], indirect=True)
@pytest.mark.parametrize(
    ("algorithm", "layers", "precision"),
    [
        ("dqn", [20], "fp32"),
        ("ddpg", [20], "fp32"),
        ("ddpg", [2100], "fp32"),
        ("ddpg", [2100, 37], "bf16"),
        ("qrdqn", [20], "fp32"),
    ],
)
def test_kernels_compile(build, train, device, tmp_path, monkeypatch, algorithm, layers, precision):
    monkeypatch.setenv("LEVADA_DUMP_KERNELS", str(tmp_path / "kernels"))
    module = ["--load", build / "examples/qrdqn.so", "--set=n_quantiles=3"] if algorithm == "qrdqn" else []
    settings = {"net_arch": layers, "precision": precision, "buffer_size": 10}
    train(algorithm, "Synthetic-v0", *module, "--steps", 1, "--device", device["id"], **settings)
    files = sorted((tmp_path / "kernels").glob("*.cl"))
    assert any("learn_0" in file.read_text() for file in files)
    assert any("layers_round(memory" in file.read_text() for file in files) == (precision == "bf16")
    assert any("#define BF16_RESULT 1" in file.read_text() for file in files) == (precision == "bf16")
    for architecture in ["75", "90"]:  # Before and after the matrix units and the overlapped launches.
        command = [build / "tests" / "probe_nvrtc", architecture, *files]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode == 77:
            pytest.skip(result.stderr.strip())
        assert result.returncode == 0, result.stderr
