"""What follows a picture is still found by the offsets that point to it, once the picture has changed size."""

import io
import struct

import pillow_heif
import pytest
from PIL import Image

from tmbsn.images.formats.boxes import Box

VIDEO = b"\0\0\0\x18ftypmp42" + bytes(range(200))


def jpeg(pixels, **options) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", **options)
    return buffer.getvalue()


def samsung_trailer(video_offset) -> bytes:
    record = struct.pack("<2xHI", 0x0A30, 16) + b"MotionPhoto_Datampv2" + struct.pack(">II", video_offset, len(VIDEO))
    index = b"SEFH" + struct.pack("<II2xHII", 107, 1, 0x0A30, len(record), len(record))
    return record + index + struct.pack("<I", len(index)) + b"SEFT"


@pytest.mark.parametrize("where", ["mpvd", "mpvd with a long header", "mdat", "jpeg"])
def test_a_motion_photo_s_video_is_still_found(tmp_path, rewrite, photo, where):
    if where == "jpeg":
        data = jpeg(photo) + VIDEO
        data += samsung_trailer(len(data) - len(VIDEO))
    else:
        buffer = io.BytesIO()
        pillow_heif.from_pillow(Image.fromarray(photo)).save(buffer, quality=30)
        long_header = struct.pack(">I4sQ", 1, b"mpvd", 16 + len(VIDEO))
        data = buffer.getvalue() + (long_header + VIDEO if "long" in where else bytes(Box(where.encode(), VIDEO)))
        data += bytes(Box(b"sefd", samsung_trailer(len(data) - len(VIDEO))))
    (tmp_path / "a").write_bytes(data)
    result = rewrite(tmp_path / "a").read_bytes()
    offset, length = struct.unpack_from(">II", result.partition(b"mpv2")[2])
    assert offset != data.index(VIDEO)
    assert result[offset : offset + length] == VIDEO
    assert result.endswith(b"SEFT")


def test_a_sound_clip_is_still_found(tmp_path, rewrite, photo):
    picture = jpeg(photo)
    pointer = struct.pack("<4s5I", b"QDIO", 101, 1, len(picture), len(picture) + 5, 20) + b"QDIOBS"
    (tmp_path / "a").write_bytes(picture + b"sound" + pointer)
    result = rewrite(tmp_path / "a").read_bytes()
    start, end = struct.unpack("<II", result[-18:-10])
    assert result[start:end] == b"sound"


@pytest.mark.parametrize(("order", "magic"), [(">", b"AXS!"), ("<", b"AXS*")])
def test_an_afcp_record_is_still_found(tmp_path, rewrite, photo, order, magic):
    picture = jpeg(photo)
    header = struct.pack(order + "4sHHI4sII", magic, 1, 1, 0, b"TEXT", 7, len(picture) + 24)
    (tmp_path / "a").write_bytes(picture + header + b"caption" + struct.pack(order + "4sII", magic, len(picture), 0))
    result = rewrite(tmp_path / "a").read_bytes()
    (start,) = struct.unpack(order + "I", result[-8:-4])
    size, offset = struct.unpack_from(order + "II", result, start + 16)
    assert result[offset : offset + size] == b"caption"


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("origin", [b"\xff\xd8", b"MM\0*", b"NOTE"], ids=["file", "EXIF", "maker note"])
@pytest.mark.parametrize("quality", [50, 100], ids=["grows", "shrinks"])
def test_a_maker_note_still_points_to_its_preview(tmp_path, rewrite, photo, order, origin, quality):
    preview = jpeg(photo[::4, ::4])
    entries = struct.Struct(order + "HHIIHHII32xI")

    def picture(offset):
        tags = Image.Exif()  # the last number is equal to the offset by chance
        tags[0x8769] = {0x927C: b"NOTE" + entries.pack(0x101, 4, 1, offset, 0x102, 4, 1, len(preview), offset)}
        return jpeg(photo, exif=tags, quality=quality) + bytes(6)

    offset = len(picture(0)) - picture(0).index(origin)
    (tmp_path / "a").write_bytes(picture(offset) + preview)
    result = rewrite(tmp_path / "a").read_bytes()
    fields = entries.unpack_from(result.partition(b"NOTE")[2])
    assert result[result.index(origin) + fields[3] :] == preview
    assert fields[3] != fields[-1] == offset
