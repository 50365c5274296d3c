import sys
from types import ModuleType, SimpleNamespace

import pytest

from labkit.cli import main
from labkit.gpu import detect, doctor, survey
from labkit.gpu.services import COLAB, KAGGLE, current_service
from labkit.gpu.survey import Setup, _try_cupy
from labkit.language.errors import DeviceError

LAPTOP = Setup(numba_cuda="0.30.4", cuda_bindings="13.0", numpy="2.4.6", cupy_error="absent")
NO_CUPY = LAPTOP._replace(card="RTX 3060", capability=(8, 6), driver="580.65.06")
READY = NO_CUPY._replace(cupy="14.2", cupy_error=None, driver_cuda=13)
OLD_DRIVER = READY._replace(driver="550.54", driver_cuda=12)
ON_COLAB = Setup("Tesla T4", (7, 5), "550.54", 12, "", "14.0.1", "0.22.2", "12.9.7", "2.1.3")
ON_COLAB = ON_COLAB._replace(service=COLAB)

BROKEN = [
    (NO_CUPY, "CuPy is not installed", "uv run --extra gpu labkit start"),
    (NO_CUPY._replace(driver="550.54"), "Driver 550.54 is too old", "--project cuda12"),
    (OLD_DRIVER, "CUDA 13 needs 580", "--project cuda12"),
    (READY._replace(capability=(7, 0)), "too old for CUDA 13", "--project cuda12"),
    (NO_CUPY._replace(driver="470.1"), "CUDA 12 needs 525", "current driver"),
    (NO_CUPY._replace(capability=(3, 5)), "too old for CUDA 12", "LABKIT_DEVICE=cpu"),
    (READY._replace(numpy="2.5.0rc1"), "NumPy 2.5.0rc1 is too new", 'install "numpy<2.5"'),
    (READY._replace(numba_cuda=""), "numba-cuda is not", "numba-cuda[cu13]"),
    (READY._replace(cupy_error="no libcudart"), "no libcudart", "cupy-cuda13x[ctk]"),
    (LAPTOP._replace(driver_error="version mismatch"), "version mismatch", "restart"),
    (ON_COLAB._replace(cuda_bindings="13.0"), "CUDA 13 needs 580", "delete runtime"),
    (ON_COLAB._replace(numpy="2.5.0"), "NumPy 2.5.0 is too new", "delete runtime"),
    (ON_COLAB._replace(cupy_error="no libcudart", service=KAGGLE), "libcudart", "Factory reset"),
    (ON_COLAB._replace(capability=(3, 7)), "too old for CUDA 12", "T4 GPU"),
]


@pytest.fixture
def pretend(monkeypatch):
    def pretend(machine, device=""):
        monkeypatch.setenv("LABKIT_DEVICE", device)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(detect, "survey", lambda: machine)
        monkeypatch.setattr(doctor, "survey", lambda: machine)
        detect.has_gpu.cache_clear()

    yield pretend
    detect.has_gpu.cache_clear()


@pytest.mark.parametrize(
    ("machine", "device", "expected"),
    [
        (LAPTOP, "", False),
        (READY, "", True),
        (ON_COLAB, "", True),
        (READY, "GPU ", True),
        (READY, "cpu", False),
        (READY._replace(card="", capability=None, driver=""), "", True),
        (READY._replace(driver="550.54"), "", True),
        (OLD_DRIVER._replace(cuda_bindings="12.9"), "", True),
    ],
)
def test_a_sound_machine_is_used_without_a_word(pretend, caplog, machine, device, expected):
    pretend(machine, device)
    assert detect.has_gpu() is expected
    assert not caplog.records


@pytest.mark.parametrize(("machine", "cause", "fix"), BROKEN)
def test_an_unused_card_is_never_silent(pretend, caplog, capsys, machine, cause, fix):
    pretend(machine)
    assert not detect.has_gpu()
    assert not detect.has_gpu()
    (warning,) = caplog.messages
    assert main(["doctor"]) == 1
    pretend(machine, "gpu")
    with pytest.raises(DeviceError) as error:
        detect.has_gpu()
    for message in (warning, capsys.readouterr().out, str(error.value)):
        assert cause in message
        assert fix in message


@pytest.mark.parametrize(
    ("device", "cause"), [("cuda", "must be cpu, gpu or unset"), ("gpu", "No NVIDIA GPU")]
)
def test_a_device_that_cannot_be_had_is_an_error(pretend, capsys, device, cause):
    pretend(LAPTOP, device)
    assert main(["doctor"]) == 1
    assert cause in capsys.readouterr().err


def test_a_laptop_is_healthy_but_cannot_record(pretend, capsys):
    pretend(LAPTOP)
    assert main(["doctor"]) == 0
    assert "Mode: tracer" in capsys.readouterr().out
    assert main(["build", "--record"]) == 1
    assert "needs a GPU" in capsys.readouterr().err


def test_a_hosted_notebook_with_no_card_is_told_how_to_get_one(pretend, capsys, monkeypatch):
    for service in COLAB, KAGGLE:
        monkeypatch.setenv(service.variable, "1")
        pretend(LAPTOP._replace(service=current_service()))
        assert main(["doctor"]) == 0
        assert f"For a GPU on {service.name}, choose" in capsys.readouterr().out


def test_nvml_finds_a_card_without_cupy(monkeypatch):
    nvml = SimpleNamespace(
        nvmlInit=lambda: None,
        nvmlDeviceGetCount=lambda: 2,
        nvmlDeviceGetHandleByIndex=[("GT 1030", [6, 1]), ("T4", [7, 5])].__getitem__,
        nvmlDeviceGetName=lambda card: card[0],
        nvmlDeviceGetCudaComputeCapability=lambda card: card[1],
        nvmlSystemGetDriverVersion=lambda: "580.1",
    )
    monkeypatch.setitem(sys.modules, "pynvml", nvml)
    monkeypatch.setitem(sys.modules, "cupy", None)
    machine = survey.survey.__wrapped__()
    assert (machine.card, machine.capability, machine.cupy) == ("T4", (7, 5), "")


@pytest.mark.gpu
def test_the_doctor_runs_a_kernel(capsys):
    assert main(["doctor"]) == 0
    assert "Mode: GPU" in capsys.readouterr().out


def test_numba_s_simulator_is_named_as_what_keeps_a_card_unused(pretend, caplog, monkeypatch):
    pretend(READY)
    monkeypatch.setattr(detect, "is_simulated", lambda: True)
    assert not detect.has_gpu()
    assert "unset NUMBA_ENABLE_CUDASIM" in caplog.text


def test_a_folder_named_cupy_is_not_taken_for_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", ModuleType("cupy"))
    assert _try_cupy(Setup()).cupy == ""
