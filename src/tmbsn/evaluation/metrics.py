"""PSNR and SSIM as the paper computes them. Images are HxWxC, in the same units as `peak`."""

import numpy as np

from tmbsn.errors import needs_extra

PROTOCOL = "16 px reflected border; output rounded to the input's type; mean per-image PSNR; SSIM on BT.601 luma"
# An exact match would make the mean infinite.
MAX_PSNR = 60.0
SSIM_WINDOW = 11
_LUMA = np.array([65.481, 128.553, 24.966])


def psnr(result: np.ndarray, clean: np.ndarray, peak: float = 255) -> float:
    """Peak signal-to-noise ratio in dB over all channels, at most `MAX_PSNR`."""
    error = np.mean(np.square(np.subtract(result, clean, dtype=np.float64))) / peak**2
    return float(-10 * np.log10(max(error, 10 ** (-MAX_PSNR / 10))))


def ssim(result: np.ndarray, clean: np.ndarray, peak: float = 255, where: np.ndarray | None = None) -> float:
    """Structural similarity with a Gaussian window of sigma 1.5: of luma (16..235) for RGB, else of each channel.

    `where` is an HxW mask of the pixels that count.
    """
    with needs_extra("analysis", "Scoring images"):
        from skimage.metrics import structural_similarity

    first, second = (image.astype(np.float64) / peak for image in (result, clean))
    if clean.shape[2] == 3:
        first, second = ((image @ _LUMA[:, None] + 16) / 255 for image in (first, second))
    options = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
    mean, local = structural_similarity(first, second, data_range=1, channel_axis=2, full=True, **options)
    return float(mean if where is None else local[where].mean())
