"""Stacks, depths and arrays as training data, and the loss that they get."""

import numpy as np
import pytest
import tifffile
import torch
from PIL import Image

import tmbsn
from tmbsn.images.series import read_series
from tmbsn.training import RunOptions, load_recipe, reading, train_student, train_teacher

TEACHER = load_recipe("cpu", "teacher").updated(options={"widths": [4], "head": [8]}, batch=2, crop=16, steps=2)
STUDENT = load_recipe("cpu", "student").updated(options={"widths": [4], "blocks": [1]}, batch=4, crop=24, steps=2)
RAMP = np.broadcast_to(np.linspace(0.25, 0.7, 192)[:, None, None], (192, 192, 3))


def dataset_of(source, cache):
    return reading.read_dataset([source], 16, torch.device("cpu"), cache)


def pixels_of(dataset):
    return np.stack([image.whole().movedim(0, -1).numpy() for image in dataset.images])


def loss_of(model):
    return model.card.training[-1]["recipe"]["loss"]


def srgb_photo():
    """Photon noise, and then a tone curve."""
    photons = np.random.default_rng(0).normal(200 * RAMP**2.2, np.sqrt(200 * RAMP**2.2))
    return np.rint(255 * (photons.clip(0) / 200) ** (1 / 2.2)).astype(np.uint8)


def counts():
    return np.random.default_rng(0).poisson(300 * RAMP).astype(np.uint16)


@pytest.mark.parametrize("room", [reading.HOST_BYTES, 0], ids=["in memory", "on disk"])
def test_every_page_of_a_stack_is_read_on_the_one_scale_that_denoising_uses(tmp_path, monkeypatch, room):
    monkeypatch.setattr(reading, "HOST_BYTES", room)
    pages = np.random.default_rng(0).poisson(np.array([200, 400, 800, 1600])[:, None, None], (4, 40, 48))
    tifffile.imwrite(file := tmp_path / "stack.tif", pages.astype(np.uint16), photometric="minisblack")
    (series,) = read_series(file)
    pixels = pixels_of(dataset_of(file, tmp_path / "cache"))
    np.testing.assert_array_equal(pixels, [series.read_unit(frame) for frame in range(4)])
    steps = np.diff(pixels.mean((1, 2, 3)))
    assert steps / steps[0] == pytest.approx([1, 2, 4], rel=0.02)


def test_a_cached_stack_is_not_decoded_again(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "HOST_BYTES", 0)
    tifffile.imwrite(file := tmp_path / "stack.tif", counts().T, photometric="minisblack")
    first = dataset_of(file, tmp_path / "cache")
    monkeypatch.setattr(reading, "read_series", None)
    assert dataset_of(file, tmp_path / "cache").summary() == first.summary()


@pytest.mark.parametrize(("bits", "dtype"), [(4, np.uint8), (12, np.uint16)])
def test_samples_that_do_not_fill_their_type_are_read_at_their_true_depth(tmp_path, bits, dtype):
    samples = np.random.default_rng(0).integers(2**bits, size=(32, 32)).astype(dtype)
    tifffile.imwrite(file := tmp_path / "packed.tif", samples, bitspersample=bits)
    np.testing.assert_allclose(pixels_of(dataset_of(file, tmp_path)).squeeze(), samples / (2**bits - 1), atol=1e-6)


def test_the_channels_of_a_hyperstack_are_grey_images(tmp_path):
    pages = np.stack([counts().T] * 2)
    tifffile.imwrite(file := tmp_path / "cells.tif", pages, imagej=True, metadata={"axes": "TCYX"})
    card = train_teacher(file, tmp_path / "t", TEACHER).card
    assert (card.channels, card.training[0]["data"]["noisy"]["images"]) == (1, 6)


@pytest.mark.parametrize(
    ("pixels", "photometric", "loss"),
    [
        (counts().T, "minisblack", "l2"),
        (np.stack([counts()] * 2), "rgb", "l2"),
        ((counts() * 0.8).astype(np.uint8), "rgb", "l2"),
        (srgb_photo(), "rgb", "linear-light"),
    ],
    ids=["grey stack", "linear RGB stack", "linear 8-bit RGB", "sRGB"],
)
def test_the_cpu_teacher_takes_the_loss_that_analyze_recommends(tmp_path, pixels, photometric, loss):
    tifffile.imwrite(file := tmp_path / "noisy.tif", pixels, photometric=photometric)
    assert loss_of(train_teacher(file, tmp_path / "t", TEACHER)) == tmbsn.analyze(file).loss == loss


def test_sidd_keeps_the_linear_light_loss(test_data, tmp_path):
    files = sorted((test_data / "sidd-train/noisy").iterdir())[::10]
    assert loss_of(train_teacher(files, tmp_path / "t", TEACHER)) == "linear-light"


def test_a_loss_that_the_recipe_names_is_obeyed(tmp_path):
    assert loss_of(train_teacher(counts(), tmp_path / "a", TEACHER.updated(loss="linear-light"))) == "linear-light"
    assert loss_of(train_teacher(srgb_photo(), tmp_path / "b", TEACHER.updated(loss="l2"))) == "l2"


def test_arrays_train_as_their_files_do_and_the_card_names_every_parent(tmp_path, photo, monkeypatch):
    monkeypatch.setattr("tmbsn.models.networks.export_graph", lambda *arguments: b"")
    Image.fromarray(photo).save(file := tmp_path / "photo.png")
    teacher = train_teacher(photo, tmp_path / "t", TEACHER)
    assert teacher.checksum == train_teacher(file, tmp_path / "t2", TEACHER).checksum
    assert teacher.card.training[0]["data"]["noisy"]["from"] == ["arrays"]

    student = train_student(np.stack([photo] * 2), teacher, tmp_path / "s", STUDENT, clean=photo)
    assert student.checksum == train_student([file, photo], teacher, tmp_path / "s2", STUDENT, clean=file).checksum

    train_student((), (), tmp_path / "later", STUDENT, RunOptions(start_from=student), clean=[photo])
    parents = tmbsn.load_model(tmp_path / "later").card.parents
    assert [parent["checksum"] for parent in parents] == [teacher.checksum, student.checksum]


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros(99), "expected an image"),
        (np.zeros((0, 32, 32, 3)), "array 1 has no pixels"),
        (np.zeros((8, 40)), "array 1: 40x8 is smaller than a training crop"),
    ],
)
def test_an_unusable_array_is_named(tmp_path, array, message):
    with pytest.raises(tmbsn.TmbsnError, match=message):
        train_teacher(array, tmp_path / "t", TEACHER)
