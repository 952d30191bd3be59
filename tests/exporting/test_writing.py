import gzip
from dataclasses import replace

import numpy as np
import pytest
from gensim.models import KeyedVectors
from numpy.testing import assert_allclose, assert_array_equal

import glove_ooc
from glove_ooc.errors import DivergenceError, Stopped, UsageError
from glove_ooc.runtime.execution import Runtime
from glove_ooc.runtime.stop import Stop
from glove_ooc.settings import ExportSettings
from glove_ooc.units import MIB
from glove_ooc.vectors.formats.encoding import tab_rows
from glove_ooc.vectors.formats.names import export_bytes, export_paths
from tests.helpers.vectors import RUNTIME, TINY, MemoryModel, read_all, write_model

SIX_DIGITS = 5.1e-6
FILES = [("v.txt", None), ("v.txt", "glove"), ("v.bin", None), ("v.npy", None), ("v.tsv", "projector")]


def exported(model, folder, **options):
    rows = write_model(model, folder / "v.npy", ExportSettings(**options), TINY)
    words, values = read_all(folder / "v.npy")
    assert rows == len(words)
    return words, values


def test_values_print_as_printf_does():
    rng = np.random.default_rng(0)
    any_bits = rng.integers(0, 2**32, 50_000, np.uint32).view(np.float32)
    powers = np.float32(10.0 ** np.arange(-45, 39))
    edges = np.float32([0, -0.0, 0.5, 999999.5, 999999.4, 120000, 100000.5, 0.00009999996, -0.000123456])
    values = np.concatenate(
        [any_bits[np.isfinite(any_bits)], powers, np.nextafter(powers, 0), edges, rng.normal(size=20_000)],
        dtype=np.float32,
    )
    assert tab_rows(values[None]).tobytes().decode().split() == [f"{value:.6g}" for value in values.tolist()]


@pytest.mark.parametrize("suffix", ["", ".gz"])
@pytest.mark.parametrize(("name", "format"), FILES[:3])
def test_gensim_loads_the_export(tmp_path, name, format, suffix):
    model, path = MemoryModel(), tmp_path / (name + suffix)
    write_model(model, path, ExportSettings(format=format), RUNTIME)
    loaded = KeyedVectors.load_word2vec_format(str(path), binary=name == "v.bin", no_header=format == "glove")
    assert loaded.index_to_key == model.names
    assert_allclose(loaded.vectors, model.mean, rtol=0 if name == "v.bin" else SIX_DIGITS)


@pytest.mark.parametrize("dim", [1, 7])
@pytest.mark.parametrize(
    ("name", "format"),
    [*FILES, *((name + suffix, f) for name, f in FILES[:4] for suffix in (".gz", ".bz2", ".xz", ".zst"))],
)
def test_every_format_round_trips(tmp_path, name, format, dim):
    model, path, settings = MemoryModel(dim=dim), tmp_path / name, ExportSettings(format=format)
    assert write_model(model, path, settings, RUNTIME) == model.words
    assert sorted(tmp_path.iterdir()) == sorted(export_paths(path, settings))
    assert path.stat().st_size <= export_bytes(model.words, dim, 0, path, settings)
    words, values = read_all(path, TINY)
    assert words == model.names
    assert_allclose(values, model.mean, rtol=SIX_DIGITS)


def test_numpy_loads_the_array(tmp_path):
    model = MemoryModel()
    write_model(model, tmp_path / "v.npy", ExportSettings(), TINY)
    assert_array_equal(np.load(tmp_path / "v.npy"), model.mean)
    assert (tmp_path / "v.words.txt").read_text("utf-8").split("\n")[:-1] == model.names


def test_projector_files_go_into_a_folder(tmp_path):
    model = MemoryModel()
    write_model(model, tmp_path, ExportSettings(format="projector"), RUNTIME)
    assert_allclose(np.loadtxt(tmp_path / "vectors.tsv", delimiter="\t"), model.mean, rtol=SIX_DIGITS)
    assert 'metadata_path: "vectors.metadata.tsv"' in (tmp_path / "projector_config.pbtxt").read_text()
    assert read_all(tmp_path)[0] == model.names


def test_each_way_to_combine(tmp_path):
    model = MemoryModel()
    w, c = model.word, model.context
    for combine, expected in {"sum": w + c, "word": w, "context": c, "concat": np.hstack([w, c])}.items():
        assert_array_equal(exported(model, tmp_path, combine=combine)[1], expected)


def test_centring_uses_every_word_and_comes_before_scaling(tmp_path):
    model = MemoryModel()
    expected = np.vstack([model.mean[:20], model.mean[-100:].mean(axis=0)])
    expected = expected - np.average(model.mean, axis=0, weights=model.counts**0.75)
    words, values = exported(model, tmp_path, center=True, unit_length=True, top=20, unk=True)
    assert words == [*model.names[:20], "<unk>"]
    assert_allclose(values, expected / np.linalg.norm(expected, axis=1, keepdims=True), atol=1e-6)


@pytest.mark.parametrize("strength", [0.3, 1])
def test_whitening_evens_out_the_weighted_variances(strength, tmp_path):
    model = MemoryModel()
    model.word *= np.arange(1, 8)
    values = exported(model, tmp_path, whiten=strength, center_power=1)[1]
    before, after = (np.linalg.eigvalsh(np.cov(v.T, aweights=model.counts)) for v in (model.mean, values))
    assert_allclose(after / before.mean(), (before / before.mean()) ** (1 - strength), rtol=1e-4)
    assert_allclose(np.average(values, axis=0, weights=model.counts), 0, atol=1e-4)


def test_centring_without_counts_weighs_words_alike(tmp_path, capsys):
    model = MemoryModel()
    model.counts[:] = 0
    assert_allclose(exported(model, tmp_path, center=True)[1], model.mean - model.mean.mean(0), atol=1e-6)
    assert "no word counts" in capsys.readouterr().err


def test_unk_is_added_only_if_absent(tmp_path):
    model = MemoryModel(["a", "b", "<unk>"], words=3)
    assert_array_equal(exported(model, tmp_path, unk=True, top=9)[1], model.mean)
    words, values = exported(model, tmp_path, unk=True, top=2)
    assert words == ["a", "b", "<unk>"]
    assert_allclose(values[2], model.mean.mean(axis=0), atol=1e-6)


def test_standard_output_with_biases(tmp_path, capsysbinary):
    model = MemoryModel()
    write_model(model, tmp_path / "v.txt", ExportSettings(), RUNTIME)
    write_model(model, None, ExportSettings(), TINY, biases=tmp_path / "biases.txt")
    assert capsysbinary.readouterr().out == (tmp_path / "v.txt").read_bytes()
    words, biases = read_all(tmp_path / "biases.txt")
    assert words == model.names
    assert_allclose(biases, model.biases.T, rtol=SIX_DIGITS)


@pytest.mark.parametrize("suffix", ["txt", "bin", "txt.gz", "txt.zst"])
def test_bytes_do_not_depend_on_room_or_threads(tmp_path, suffix):
    model, settings = MemoryModel(words=4000, dim=33), ExportSettings(center=True, unit_length=True, unk=True)
    small = Runtime(TINY.room + 12 * MIB * ("." in suffix), 7)
    write_model(model, tmp_path / f"a.{suffix}", settings, Runtime(1024 * MIB, 1))
    write_model(model, tmp_path / f"b.{suffix}", settings, small)
    assert (tmp_path / f"a.{suffix}").read_bytes() == (tmp_path / f"b.{suffix}").read_bytes()
    if suffix == "txt.gz":
        with gzip.open(tmp_path / "a.txt.gz") as file:
            assert (file.readline(), file.mtime) == (b"4001 33\n", 0)


def test_a_failed_export_leaves_the_earlier_files(tmp_path):
    model, path = MemoryModel(), tmp_path / "v.npy.gz"
    write_model(model, path, ExportSettings(top=5), RUNTIME)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(Stopped):
        write_model(model, path, ExportSettings(), replace(RUNTIME, stop=Stop(signal=15)))
    model.word[-1, 0] = np.nan
    with pytest.raises(DivergenceError):
        write_model(model, path, ExportSettings(), RUNTIME, biases=tmp_path / "biases.txt")
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_senseless_outputs_are_refused(corpus, tmp_path):
    for output, format in [(None, "npy"), (None, "projector"), (tmp_path / "v.tsv.gz", "projector")]:
        with pytest.raises(UsageError):
            export_paths(output, ExportSettings(format=format))
    with pytest.raises(UsageError, match="another output"):
        glove_ooc.fit(corpus, tmp_path / "v.npy", biases=tmp_path / "v.words.txt")
