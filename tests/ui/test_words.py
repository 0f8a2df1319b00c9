"""Names, commands and descriptions."""

import os
import shutil
import subprocess
from pathlib import PurePosixPath

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tmbsn.noise.bands import BRIGHTNESS, KNOTS, SHAPE
from tmbsn.noise.profile import NoiseCurves
from tmbsn.ui.commands import commands, posix_word, powershell_word
from tmbsn.ui.controls import Controls
from tmbsn.ui.names import is_control, safe_name
from tmbsn.ui.noise_words import describe_noise
from tmbsn.ui.photos import Opened, Photo

NAMES = st.text(st.sampled_from("a7./\\ '\"`$!*;&-~\n\x1b\u3000é\udcff"), min_size=1)


@pytest.mark.skipif(not shutil.which("bash"), reason="bash is not on PATH")
@settings(max_examples=20)
@given(st.lists(NAMES, min_size=1))
def test_a_shell_reads_each_word_back_as_it_was(words):
    quoted = " ".join(map(posix_word, words))
    printed = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {quoted}"])
    assert printed.split(b"\0")[:-1] == list(map(os.fsencode, words)) and not any(map(is_control, quoted))


def test_powershell_gets_its_own_quoting():
    assert powershell_word("it's $a\u2019.jpg") == "'it''s $a\u2019\u2019.jpg'"


def test_a_name_is_never_taken_for_an_option():
    photo = Photo(PurePosixPath("copy"), PurePosixPath("--overwrite"), is_copy=True)
    line = commands([(photo, Controls(strength=0.8, luma=0.5))], Opened(), None)
    assert line == "tmbsn denoise ./--overwrite -o denoised --luma 0.4 --chroma 0.8"


@given(NAMES | st.text(min_size=200))
def test_any_name_stays_in_its_folder(name):
    safe = safe_name(name)
    assert safe.parts and not safe.is_absolute() and ".." not in safe.parts
    assert all(len(part.encode()) <= 255 for part in safe.parts)


@pytest.mark.parametrize(
    ("component", "band", "levels", "expected"),
    [
        (0, 0, 0.4, "Hardly any noise (0.4 of 255 levels)."),
        (0, 0, 5, "Moderate noise (5.0 of 255 levels): mostly fine grain."),
        (1, 3, 20, "Very heavy noise (20.0 of 255 levels): mostly colour blotches."),
        (1, 0, 4 - 3 * BRIGHTNESS, "mostly colour speckle, strongest in the shadows."),
    ],
)
def test_noise_is_put_in_plain_words(component, band, levels, expected):
    table = np.zeros(SHAPE)
    table[component, band] = levels / 255
    assert describe_noise(NoiseCurves(BRIGHTNESS, table, np.ones(KNOTS))).endswith(expected)
