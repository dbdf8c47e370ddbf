"""Training's generated kernels compile for CUDA, which needs NVRTC and no GPU."""

import subprocess

import pytest


@pytest.mark.parametrize("device", ["opencl"], indirect=True)
@pytest.mark.parametrize(("algorithm", "width"), [("dqn", 20), ("ddpg", 20), ("ddpg", 2100), ("qrdqn", 20)])
def test_kernels_compile(build, train, device, tmp_path, monkeypatch, algorithm, width):
    monkeypatch.setenv("LEVADA_DUMP_KERNELS", str(tmp_path / "kernels"))
    module = ["--load", build / "examples/qrdqn.so", "--set=n_quantiles=3"] if algorithm == "qrdqn" else []
    train(algorithm, "Synthetic-v0", *module, "--steps", 1, "--device", device["id"], net_arch=[width], buffer_size=10)
    files = sorted((tmp_path / "kernels").glob("*.cl"))
    assert any("learn_0" in file.read_text() for file in files)
    for architecture in ["75", "90"]:  # Before and after the matrix units and the overlapped launches.
        command = [build / "tests" / "probe_nvrtc", architecture, *files]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode == 77:
            pytest.skip(result.stderr.strip())
        assert result.returncode == 0, result.stderr
