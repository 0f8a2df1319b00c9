"""A raw is developed at the camera's exposure."""

import numpy as np
import pytest
import tifffile

from tmbsn.images import read_series
from tmbsn.images.formats.raw_decoding import white_level


def test_a_glint_does_not_change_the_rest_of_the_frame(tmp_path):
    pytest.importorskip("rawpy")
    tags = [(50706, "B", 4, (1, 4, 0, 0)), (271, "s", 0, "Maker"), (50717, "H", 1, 16383)]
    tags += [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    mosaic = np.full((64, 80), 3000, np.uint16)
    tifffile.imwrite(tmp_path / "plain.dng", mosaic, photometric="cfa", extratags=tags)
    mosaic[10:14, 10:14] = 12600
    tifffile.imwrite(tmp_path / "glint.dng", mosaic, photometric="cfa", extratags=tags)
    np.testing.assert_array_equal(
        read_series(tmp_path / "glint.dng")[0].read()[32:], read_series(tmp_path / "plain.dng")[0].read()[32:]
    )


@pytest.mark.parametrize(
    ("recorded", "expected"), [(None, 16383), ([15000, 14800] * 2, 14800), ([3827] * 4, 16383), ([17000] * 4, 16383)]
)
def test_white_is_where_the_camera_says_its_sensor_saturates(recorded, expected):
    assert white_level(16383, recorded) == expected


def test_white_is_not_a_level_that_libraw_made_up():
    assert white_level(15846, [14809] * 4) == 15846
