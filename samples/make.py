"""Make the noisy sample and the README's picture: python samples/make.py

The photo is "Chelsea the cat" by Stefan van der Walt, CC0, as scikit-image ships it. Its noise is simulated.
"""

from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

import tmbsn
from tmbsn.synthesis.sensor import develop

folder = Path(__file__).parent
noisy = np.rint(255 * develop(data.chelsea()[:, :450] / np.float32(255), 5e-3, np.random.default_rng(4))).astype(
    np.uint8
)
Image.fromarray(noisy).save(folder / "noisy.png")
Image.fromarray(np.hstack([noisy, tmbsn.denoise(noisy)])).save(folder / "before-after.jpg", quality=92, subsampling=0)
