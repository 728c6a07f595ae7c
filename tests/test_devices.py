"""Choosing a device and a precision, on stubs of the machines that users have."""

import warnings

import pytest
import torch

from mt import UserError, devices

CPU, CUDA, MPS = map(torch.device, ("cpu", "cuda", "mps"))
CU126 = ["sm_50", "sm_60", "sm_70", "sm_75", "sm_80", "sm_86", "sm_90"]
CU130 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]


@pytest.fixture
def machine(monkeypatch):
    def stub(*cards, build=CU130, cuda="13.0", apple=False, version="2.16.0+cu132"):
        monkeypatch.setattr(torch, "__version__", version)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(cards))
        monkeypatch.setattr(torch.cuda, "init", lambda: None)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(cards))
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: build)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Card")
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda at: cards[at if isinstance(at, int) else 0])
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: apple)
        monkeypatch.setattr(devices.shutil, "which", lambda _: None if apple else "nvidia-smi")

    return stub


@pytest.mark.parametrize(
    ("card", "build"), [((7, 5), CU130), ((8, 9), CU130), ((13, 0), CU130), ((6, 1), CU126), ((9, 4), ["gfx942"])]
)
def test_card_with_kernels_is_used(machine, capsys, card, build):
    machine(card, build=build)
    assert devices.pick_device() == CUDA and devices.training_devices() == [CUDA] and not capsys.readouterr().err


@pytest.mark.parametrize(
    ("card", "build", "remedy"),
    [
        ((6, 0), CU130, "torch==2.14.1 --index-url https://download.pytorch.org/whl/cu126"),
        ((7, 0), CU130, "cu126"),
        ((12, 0), CU126, "cu132"),
        ((3, 7), CU126, "nor has any other"),
    ],
)
def test_card_without_kernels_leaves_the_work_to_the_cpu(machine, capsys, card, build, remedy):
    machine(card, build=build)
    assert devices.training_devices() == [CPU]
    (line,) = capsys.readouterr().err.splitlines()
    assert "no kernels" in line and remedy in line
    with pytest.raises(UserError, match=remedy):
        devices.pick_device("cuda")
    assert devices.pick_device("cpu") == CPU and not capsys.readouterr().err


def test_of_two_cards_the_one_with_kernels_is_used(machine):
    machine((6, 1), (8, 6))
    assert devices.pick_device() == torch.device("cuda:1")


@pytest.mark.parametrize(("driver", "other_build_helps"), [(12040, True), (11080, False)])
def test_old_driver_gets_a_remedy_each_time(machine, monkeypatch, capsys, recwarn, driver, other_build_helps):
    complaint = f"The NVIDIA driver on your system is too old (found version {driver}). Please update it."

    def fail():
        raise RuntimeError(complaint)

    machine()
    with monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "is_available", lambda: warnings.warn(complaint, stacklevel=1))
        assert devices.pick_device() == CPU and not recwarn
    (line,) = capsys.readouterr().err.splitlines()
    assert "driver is too old" in line and ("cu126" in line) == other_build_helps
    monkeypatch.setattr(torch.cuda, "init", fail)
    with pytest.raises(UserError, match="driver is too old"):
        devices.pick_device("cuda")


def test_nvidia_card_with_a_cpu_build_gets_the_remedy(machine, capsys):
    machine(cuda=None)
    assert devices.training_devices() == [CPU] and "CPU build" in capsys.readouterr().err
    with pytest.raises(UserError, match=r"CPU build.*pip install.*download\.pytorch\.org"):
        devices.pick_device("cuda:7")


def test_a_mac_translates_on_the_cpu_and_may_train_on_either(machine):
    machine(cuda=None, apple=True)
    assert (devices.pick_device(), devices.pick_device("MPS")) == (CPU, MPS)
    assert [devices.training_devices(name) for name in (None, "cpu", "mps")] == [[CPU, MPS], [CPU], [MPS]]


@pytest.mark.parametrize("version", ["2.9.1", "2.12.1"])
def test_apple_gpu_needs_a_recent_torch(machine, capsys, version):
    machine(cuda=None, apple=True, version=version)
    assert devices.training_devices() == [CPU] and "torch>=2.13" in capsys.readouterr().err
    with pytest.raises(UserError, match=r"torch>=2\.13"):
        devices.pick_device("mps")


@pytest.mark.parametrize(
    ("card", "half_seconds", "expected"),
    [
        ((8, 6), None, torch.bfloat16),
        ((7, 5), 0.2, torch.float16),  # a T4
        ((7, 5), 3.0, torch.float32),  # a GTX 1650
        ((6, 0), None, torch.float32),
    ],
)
def test_precision_follows_the_card_and_its_speed(machine, monkeypatch, card, half_seconds, expected):
    machine(card)
    monkeypatch.setattr(devices, "_product_seconds", lambda _, kind: half_seconds if kind == torch.float16 else 1.0)
    assert devices.fastest_float(CUDA) == expected


def test_timing_a_product_waits_for_the_card_and_draws_no_random_number(monkeypatch):
    waits, state = [], torch.get_rng_state()
    monkeypatch.setattr(torch.cuda, "synchronize", waits.append)
    assert devices._product_seconds(torch.device("meta"), torch.float16) > 0
    assert len(waits) == 5 and torch.equal(torch.get_rng_state(), state)
