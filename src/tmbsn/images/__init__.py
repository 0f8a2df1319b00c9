"""Read and write pixels with their metadata."""

from tmbsn.images.base import ImageFile, Page
from tmbsn.images.files import read_image, write_image
from tmbsn.images.find import find_images
from tmbsn.images.series import ChannelGroup, Series, read_series
from tmbsn.images.transform import ValueTransform

__all__ = [
    "ChannelGroup",
    "ImageFile",
    "Page",
    "Series",
    "ValueTransform",
    "find_images",
    "read_image",
    "read_series",
    "write_image",
]
