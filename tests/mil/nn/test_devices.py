"""The choice of device, with Apple's and NVIDIA's GPUs emulated, and what the doctor says of it."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from milcore import MilcoreError
from milcore.cli.installation import doctor
from milcore.mil.nn import devices
from milcore.mil.nn.encoder import Encoder
from milcore.mil.recipe import load_recipe


@pytest.fixture
def machine(monkeypatch):
    def fit(*, cuda=0, mps=False, asked=""):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: cuda)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
        monkeypatch.setenv("MILCORE_DEVICE", asked)

    return fit


@pytest.mark.parametrize(
    ("fitted", "chosen"),
    [
        ({}, "cpu"),
        ({"cuda": 1}, "cuda"),
        ({"mps": True, "asked": "auto"}, "mps"),
        ({"mps": True, "asked": "CPU"}, "cpu"),
        ({"cuda": 2, "asked": "cuda:1"}, "cuda:1"),
    ],
)
def test_the_fastest_device_unless_another_is_named(machine, fitted, chosen):
    machine(**fitted)
    assert str(devices.best_device()) == chosen


@pytest.mark.parametrize("asked", ["cuda:1", "mps", "gpu"])
def test_a_device_that_is_not_there_is_refused_with_those_that_are(machine, asked):
    machine(cuda=1, asked=asked)
    with pytest.raises(MilcoreError, match=f"'{asked}'.* auto, cuda, cuda:0, cpu"):
        devices.best_device()


@pytest.mark.parametrize("mps", [False, True])
def test_apples_gpu_gets_plain_layout_and_one_thread_at_a_time(machine, mps):
    machine(mps=mps)
    encoder = Encoder(load_recipe("fast", {"encoder": "test_resnet"}))
    assert encoder.network.conv1[0].weight.is_contiguous() == mps
    assert not devices.mixes_precision(devices.best_device())
    with devices.exclusive_use(), ThreadPoolExecutor(1) as other:
        enters = other.submit(lambda: not mps or devices.exclusive_use().acquire(blocking=False)).result()
    assert enters != mps


def test_the_doctor_finds_problems_and_names_no_study(machine, monkeypatch, tmp_path, capsys):
    machine()
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path))
    (tmp_path / "studies" / "a-private-name").mkdir(parents=True)
    (tmp_path / "encoders").mkdir()
    (tmp_path / "encoders" / "resnet18.a1_in1k.safetensors").touch()
    doctor()
    printed = capsys.readouterr().out
    assert "No problem was found" in printed and "a-private-name" not in printed
    doctor(as_json=True)
    found = json.loads(capsys.readouterr().out)
    assert found["encoder_weights"]["resnet18.a1_in1k"] and found["device"].startswith("cpu")
    assert torch.__version__.startswith(found["libraries"]["torch"])

    machine(asked="cuda")
    monkeypatch.setenv("MILCORE_HOME", str(tmp_path / "encoders" / "resnet18.a1_in1k.safetensors" / "home"))
    doctor(as_json=True)
    device, home = json.loads(capsys.readouterr().out)["problems"]
    assert "cannot use here" in device and "cannot be written" in home
