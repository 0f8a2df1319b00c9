"""Read and write pixels with their metadata."""

from tmbsn.images.base import ImageFile, Page
from tmbsn.images.files import read_image, read_pixels, write_image
from tmbsn.images.find import find_images
from tmbsn.images.scale import ValueScale, value_scale

__all__ = ["ImageFile", "Page", "ValueScale", "find_images", "read_image", "read_pixels", "value_scale", "write_image"]
