"""Makes Pillow notice a JPEG that has been cut off, and then given an end marker.

When libjpeg meets a marker before the last pixel, it paints the rest grey, and Pillow drops the
warning. When the bytes just run out, Pillow raises. So Pillow gets the file without that marker.
Importing this imports Pillow.
"""

import re

from PIL import ImageFile

_SEGMENT = re.compile(rb"\xff([^\xff\0])(..)", re.DOTALL)  # its marker, and its length
_END_OF_SCAN = re.compile(rb"\xff[^\0\xd0-\xd7\xff]")  # any marker but a restart
_SEQUENTIAL_FRAMES, _SCAN = (b"\xc0", b"\xc1"), b"\xda"
# libjpeg reads up to 64 bits ahead. Zeros would be valid codes, and could finish several blocks.
_READ_AHEAD = b"\xff\0" * 8


def without_end_marker(content: bytes) -> bytes:
    """Only for a JPEG with one scan. With more, the marker is how libjpeg knows the last."""
    if ImageFile.LOAD_TRUNCATED_IMAGES or not content.startswith(b"\xff\xd8"):
        return content
    place, components = 2, None
    while segment := _SEGMENT.search(content, place):  # libjpeg skips stray bytes too
        body, place = segment.end(), segment.start(2) + int.from_bytes(segment[2])
        if segment[1] in _SEQUENTIAL_FRAMES:
            components = content[body + 5 : body + 6]
        elif segment[1] == _SCAN:
            if content[body : body + 1] != components:
                break
            end = _END_OF_SCAN.search(content, place)
            return content[: end and end.start()] + _READ_AHEAD
    return content
