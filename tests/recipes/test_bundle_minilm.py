import numpy as np
from safetensors.numpy import load_file

from qa_models.storage import metadata
from qa_models.storage.run_folder import load_run
from qa_models.storage.weights import get_weights
from recipes import bundle_minilm
from tests.hub.checkpoints import write


def test_bundle_reproduces_int8_archive(tmp_path, monkeypatch):
    monkeypatch.setattr(bundle_minilm, "_MIN_QUANTIZED_SIZE", 64)
    checkpoint_directory = write(tmp_path / "initial", "bert", has_relevance_head=True)
    tensors = load_file(checkpoint_directory / "model.safetensors")
    for name, value in list(tensors.items()):
        if value.size >= 64 and "position" not in name:
            scales = np.abs(value).max(1, keepdims=True) / 127
            tensors |= {name: np.rint(value / scales).astype(np.int8), f"{name}.scale": scales}
    np.savez(tmp_path / "student.npz", **tensors)

    student = bundle_minilm.load_student(tmp_path / "student.npz", str(checkpoint_directory))
    bundle_minilm.save_bundle(student, tmp_path / "bundle")

    actual = get_weights(load_run(tmp_path / "bundle").model)
    for name, expected in get_weights(student.model).items():
        np.testing.assert_allclose(actual[name], expected, rtol=1e-6, err_msg=name)
    with np.load(tmp_path / "bundle" / "weights.npz") as archive:
        assert archive["relevance_pooler/kernel"].dtype == np.int8
    assert str(tmp_path) not in (tmp_path / "bundle" / "config.json").read_text()


def test_local_model_directory_shadows_bundled_minilm(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "minilm").mkdir()
    assert metadata.locate("minilm") == metadata.PRETRAINED / "minilm"
    assert metadata.has_transformer("minilm")
    (tmp_path / "minilm" / "config.json").write_text('{"format_version": 1}')
    assert str(metadata.locate("minilm")) == "minilm"
