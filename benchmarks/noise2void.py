"""Noise2Void from CAREamics, trained for a time on a set's noisy images and scored on it.

python benchmarks/noise2void.py DATA/SET MINUTES

Run it in an environment of its own with `careamics` installed. It does not import tmbsn.
"""

import sys
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from careamics import CAREamist
from careamics.config import create_n2v_config
from lightning.pytorch.callbacks import Timer
from skimage.io import imread
from skimage.metrics import peak_signal_noise_ratio

if __name__ == "__main__":
    folder, minutes = Path(sys.argv[1]), float(sys.argv[2])
    names = sorted(file.name for file in (folder / "noisy").iterdir())
    noisy = [imread(folder / "noisy" / name).astype(np.float32) for name in names]
    axes, channels = ("YXC", 3) if noisy[0].ndim == 3 else ("YX", None)
    config = create_n2v_config("n2v", "array", axes, (64, 64), 16, num_epochs=10**6, num_steps=40, n_channels=channels)
    with TemporaryDirectory() as work:
        timer = Timer(timedelta(minutes=minutes))
        careamist = CAREamist(config, work_dir=work, callbacks=[timer], enable_progress_bar=False)
        careamist.train(train_data=noisy)
        steps = careamist.trainer.global_step
        results, _ = careamist.predict(noisy)
    scores = [
        peak_signal_noise_ratio(imread(folder / "clean" / name), np.rint(result.squeeze()).clip(0, 255).astype("uint8"))
        for name, result in zip(names, results, strict=True)
    ]
    print(f"{folder.name}: {np.mean(scores):.2f} dB on {len(scores)} images, after {steps} steps")
