"""Machines that we do not have, as the libraries would show them: a Mac, a GPU that fails, a SLURM job."""

import os
import sys
from unittest import mock

import pytest
import torch
from helpers import small_job

from windexp.errors import WindexpError
from windexp.models import openmp
from windexp.models.base import Training
from windexp.models.neural import devices

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 11040)"


@pytest.fixture
def gpu(monkeypatch):
    """Lists a GPU, and stands in for the first tensor on it."""
    first_tensor = mock.Mock(return_value=torch.ones(2, 2))
    library = mock.Mock(ones=first_tensor)
    library.cuda.device_count.return_value = 1
    library.backends.mps.is_available.return_value = False
    monkeypatch.setattr(devices, "torch", library)
    devices._accelerator.cache_clear()
    yield first_tensor
    devices._accelerator.cache_clear()


@pytest.fixture
def notes(monkeypatch):
    monkeypatch.setattr(devices, "log", mock.Mock())
    return devices.log.warning


def accelerator(setting):
    return devices.device_arguments(setting)["accelerator"]


def test_a_gpu_that_computes_is_used_unless_the_cpu_is_asked_for(gpu, notes):
    assert [accelerator(setting) for setting in ("auto", "gpu", "cpu")] == ["cuda", "cuda", "cpu"]
    notes.assert_not_called()


def test_a_gpu_that_fails_gives_way_to_the_cpu_with_one_note(gpu, notes):
    gpu.side_effect = RuntimeError(f"{OLD_DRIVER}. Please update your GPU driver.")
    assert accelerator("auto") == accelerator("auto") == "cpu"
    notes.assert_called_once_with(f"Training on the CPU, as torch cannot use the GPU ({OLD_DRIVER}).")
    with pytest.raises(WindexpError, match=r"too old.*accelerator=auto"):
        accelerator("gpu")


def test_without_a_gpu_there_is_no_note(gpu, notes):
    devices.torch.cuda.device_count.return_value = 0
    assert accelerator("auto") == "cpu"
    notes.assert_not_called()


def test_a_network_fits_in_one_of_four_slurm_tasks(dataset):
    slurm = {"NTASKS": "4", "JOB_NAME": "wind", "JOB_ID": "1", "PROCID": "2", "LOCALID": "2", "NODEID": "0"}
    network, training = small_job("model=mlp", "model.accelerator=cpu").build(), Training()
    with mock.patch.dict(os.environ, {f"SLURM_{name}": value for name, value in slurm.items()}):
        network.fit(dataset.samples("train", [24]), dataset.samples("validation", [24]), training)
    assert training.iterations


@pytest.mark.parametrize(("platform", "threads", "calls"), [("darwin", "1", [mock.call(1)]), ("linux", "4", [])])
def test_only_macos_is_held_to_one_thread(monkeypatch, platform, threads, calls):
    loaded = mock.Mock()
    monkeypatch.setenv("OMP_NUM_THREADS", "4")
    monkeypatch.setattr(openmp, "sys", mock.Mock(platform=platform, modules={"torch": loaded}))
    monkeypatch.setattr(openmp, "import_module", lambda _: seen.append(os.environ["OMP_NUM_THREADS"]))
    seen = []
    openmp.load_lightgbm()
    assert (seen, loaded.set_num_threads.mock_calls) == ([threads], calls)


def test_lightgbm_without_openmp_names_the_library(monkeypatch, tmp_path, dataset):
    (tmp_path / "lightgbm.py").write_text("raise OSError('dlopen(lib_lightgbm.dylib) failed\\nReason: tried')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "lightgbm", raising=False)
    with pytest.raises(WindexpError, match=r"dylib\) failed\).*brew install libomp"):
        small_job("model=lightgbm").build().fit(dataset.samples("train", [24]), None, Training())
