"""Makes the unique symbols of 64-bit ELF libraries weak, in place.

The dynamic loader gives a process one instance of each unique symbol, whichever library defines it.
Two copies of libstdc++ would then share the numbers of their locale facets but not the facets, and
the second to be loaded would call the wrong ones.
"""

import struct
import sys
from pathlib import Path

SHT_DYNSYM = 11
STB_WEAK = 2
STB_GNU_UNIQUE = 10

# The fields e_shoff, e_shentsize and e_shnum; and sh_type, sh_offset, sh_size and sh_entsize.
FILE_HEADER = struct.Struct("<40xQ10xHH")
SECTION_HEADER = struct.Struct("<4xI16xQQ16xQ")
ST_INFO_OFFSET = 4


def weaken(library: Path) -> None:
    image = bytearray(library.read_bytes())
    first, step, count = FILE_HEADER.unpack_from(image)
    for header in range(first, first + step * count, step):
        kind, start, size, entry_size = SECTION_HEADER.unpack_from(image, header)
        if kind == SHT_DYNSYM:
            for info in range(start + ST_INFO_OFFSET, start + size, entry_size):
                if image[info] >> 4 == STB_GNU_UNIQUE:
                    image[info] = STB_WEAK << 4 | image[info] & 0xF
    library.write_bytes(image)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        weaken(Path(name))
