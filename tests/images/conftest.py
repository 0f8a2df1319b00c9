import io

import pytest
from PIL import Image, ImageCms

from tmbsn.images import read_image, write_image


@pytest.fixture(scope="session")
def described_jpeg(tmp_path_factory, photo):
    """A JPEG on its side, with GPS, a maker note, XMP, IPTC, a resolution and a profile."""
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "Maker"
    exif[0x8769], exif[0x8825] = {0x927C: b"a maker's own notes", 0x8827: 6400}, {1: "N", 2: (48.0, 51.0, 30.0)}
    icc = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    xmp = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"/>'
    buffer = io.BytesIO()
    Image.fromarray(photo).save(buffer, "JPEG", exif=exif, icc_profile=icc, xmp=xmp, dpi=(300, 300), quality=90)
    resource = b"Photoshop 3.0\x008BIM\x04\x04\0\0\0\0\0\x0a\x1c\x02\x05\0\x05title"
    path = tmp_path_factory.mktemp("described") / "a.jpg"
    data = buffer.getvalue()
    path.write_bytes(data[:20] + b"\xff\xed" + (len(resource) + 2).to_bytes(2) + resource + data[20:])
    return path


@pytest.fixture
def rewrite(tmp_path):
    """Read a file, turn each page's pixels upside down in place, and write it. Gives the new file's path."""

    def run(source, name=None):
        image = read_image(source)
        for page in image.pages:
            page.pixels[...] = page.pixels[::-1].copy()
        write_image(image, tmp_path / "rewritten", name)
        return tmp_path / "rewritten"

    return run
