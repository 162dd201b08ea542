import pytest

from labelmill.integrations import gpu_faults
from labelmill.integrations.gpu_faults import explain_log, explain_missing_gpu
from labelmill.integrations.tensorflow import import_tensorflow, start_tensorflow
from labelmill_serving import InputError


@pytest.fixture
def no_gpu(monkeypatch):
    if import_tensorflow().config.list_physical_devices("GPU"):
        pytest.skip("this machine has a GPU")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def test_a_required_gpu_is_refused_with_the_loaders_reason(no_gpu):
    if not import_tensorflow().test.is_built_with_cuda() or gpu_faults.gpu_is_present():
        pytest.skip("this needs a build with CUDA, on a machine without NVIDIA's driver")
    with pytest.raises(InputError, match=r"(?s)Could not load dynamic library 'libcuda.*/usr/local/nvidia/lib64"):
        start_tensorflow(require_gpu=True)


def test_a_gpu_that_goes_unused_is_a_warning_unless_it_is_hidden(no_gpu, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("labelmill.integrations.tensorflow.log.handlers", [caplog.handler])
    monkeypatch.setattr(gpu_faults, "DEVICES", tmp_path)
    assert start_tensorflow() == "CPU"
    (tmp_path / "nvidia0").touch()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    assert start_tensorflow() == "CPU"
    assert not caplog.text
    with pytest.raises(InputError, match="CUDA_VISIBLE_DEVICES='-1' hides them"):
        start_tensorflow(require_gpu=True)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    assert start_tensorflow() == "CPU"
    assert "has a GPU that TensorFlow does not find" in caplog.text


def test_each_cause_has_its_remedy(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert "built without CUDA" in explain_missing_gpu(built_with_cuda=False)
    no_cudnn = explain_log(
        "I0000 1 dso_loader.cc:75] Successfully opened dynamic library libcuda.so.1\n"
        "I0000 1 cpu_feature_guard.cc:210] This binary is optimized\n"
        "I0000 1 dso_loader.cc:87] Could not load dynamic library 'libcudnn.so.9'; dlerror: no such file\n"
    )
    _, reason, remedy = no_cudnn.splitlines()
    assert "libcudnn.so.9" in reason
    assert "pip install '.[gpu]'" in remedy
    assert "nvidia-smi" in explain_log("E0000 1 cuda_platform.cc:51] failed call to cuInit: CUDA_ERROR_NO_DEVICE")
