"""Three usual ways from an RGGB mosaic to RGB. Each takes the mosaic and a `guide` that shows where edges run."""

import cv2
import numpy as np

RED = np.s_[::2, ::2]
BLUE = np.s_[1::2, 1::2]
_GREEN_IN_RED_ROW = np.s_[::2, 1::2]
_GREEN_IN_BLUE_ROW = np.s_[1::2, ::2]

_CROSS = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], np.float32) / 4
_TENT = np.array([0.5, 1, 0.5], np.float32)
_ALONG_ROW = np.array([[-1, 2, 2, 2, -1]], np.float32) / 4
_CURVATURE = np.array([[-1, 0, 2, 0, -1]], np.float32)
_SLOPE = np.array([[-1, 0, 1]], np.float32)
# Malvar, He and Cutler (ICASSP 2004): red or blue at a green site of its row, and at the opposite colour's site.
_BESIDE = np.array([[0, 0, 1, 0, 0], [0, -2, 0, -2, 0], [-2, 8, 10, 8, -2], [0, -2, 0, -2, 0], [0, 0, 1, 0, 0]]) / 16
_ACROSS = np.array([[0, 0, -3, 0, 0], [0, 4, 0, 4, 0], [-3, 0, 12, 0, -3], [0, 4, 0, 4, 0], [0, 0, -3, 0, 0]]) / 16


def bilinear(mosaic: np.ndarray, guide: np.ndarray) -> np.ndarray:
    green = _with_green(mosaic, _filter(mosaic, _CROSS))
    red, blue = _spread_red_and_blue(mosaic)
    return cv2.merge([red, green, blue])


def gradient_corrected(mosaic: np.ndarray, guide: np.ndarray) -> np.ndarray:
    """Malvar, He and Cutler's linear filters, whose reach is the paper's diamond."""
    green = _with_green(mosaic, (_filter(mosaic, _ALONG_ROW) + _filter(mosaic, _ALONG_ROW.T)) / 2)
    beside, above, across = (_filter(mosaic, kernel) for kernel in (_BESIDE, _BESIDE.T, _ACROSS))
    red, blue = mosaic.copy(), mosaic.copy()
    red[_GREEN_IN_RED_ROW] = beside[_GREEN_IN_RED_ROW]
    red[_GREEN_IN_BLUE_ROW] = above[_GREEN_IN_BLUE_ROW]
    red[BLUE] = across[BLUE]
    blue[_GREEN_IN_BLUE_ROW] = beside[_GREEN_IN_BLUE_ROW]
    blue[_GREEN_IN_RED_ROW] = above[_GREEN_IN_RED_ROW]
    blue[RED] = across[RED]
    return cv2.merge([red, green, blue])


def edge_directed(mosaic: np.ndarray, guide: np.ndarray) -> np.ndarray:
    """Hamilton and Adams's: green along the smoother direction, then colour differences."""
    row_change = abs(_filter(guide, _SLOPE)) + abs(_filter(guide, _CURVATURE))
    column_change = abs(_filter(guide, _SLOPE.T)) + abs(_filter(guide, _CURVATURE.T))
    between = np.where(row_change < column_change, _filter(mosaic, _ALONG_ROW), _filter(mosaic, _ALONG_ROW.T))
    green = _with_green(mosaic, between)
    red, blue = _spread_red_and_blue(mosaic - green)
    return cv2.merge([green + red, green, green + blue])


def _with_green(mosaic: np.ndarray, between: np.ndarray) -> np.ndarray:
    green = mosaic.copy()
    green[RED] = between[RED]
    green[BLUE] = between[BLUE]
    return green


def _spread_red_and_blue(mosaic: np.ndarray) -> list[np.ndarray]:
    planes = []
    for sites in (RED, BLUE):
        sparse = np.zeros_like(mosaic)
        sparse[sites] = mosaic[sites]
        planes.append(cv2.sepFilter2D(sparse, -1, _TENT, _TENT))
    return planes


def _filter(plane: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    return cv2.filter2D(plane, -1, kernel)
