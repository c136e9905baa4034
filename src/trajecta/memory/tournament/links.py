"""Writing links, and turning them round."""

import numpy as np

from trajecta.arrays import Array
from trajecta.memory.compiling import kernel
from trajecta.memory.tournament.bits import as_int, bit


@kernel
def add_links(links: Array, coded: Array, offsets: Array, near: int, far: int) -> None:
    """Link each symbol to those `near + 1` to `far` places back.

    Each distance has its own words, so threads that split the distances never collide.
    """
    for back in range(near, far):
        for row in range(len(offsets) - 1):
            cluster = back
            for position in range(offsets[row] + back + 1, offsets[row + 1]):
                cluster = cluster + 1 if cluster + 1 < len(links) else 0
                node = as_int(coded[position])
                links[cluster, back, coded[position - 1 - back], node >> 6] |= bit(node)


def pack(members: Array) -> Array:
    """Sets as words, from (..., alphabet) flags."""
    words = np.zeros((*members.shape[:-1], -(-members.shape[-1] // 64)), np.uint64)
    packed = np.packbits(members, axis=-1, bitorder="little")
    words.view(np.uint8)[..., : packed.shape[-1]] = packed
    return words


def mirror_links(links: Array) -> Array:
    """The network that holds every sequence reversed, with cluster k renumbered -k.

    Recalling backwards is recalling forwards in the mirror.
    """
    clusters, degree, alphabet, _ = links.shape
    mirror = np.empty_like(links)
    for cluster, back in np.ndindex(clusters, degree):
        block = links[(cluster + back + 1) % clusters, back].view(np.uint8)
        flags = np.unpackbits(block, axis=1, count=alphabet, bitorder="little")
        mirror[-cluster, back] = pack(np.ascontiguousarray(flags.T))
    return mirror
