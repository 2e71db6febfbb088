"""The on-chip memories of one Ascend core, in bytes."""

_MEMORIES = ("UB", "L1", "L0A", "L0B", "L0C")
_KIB = {
    "910B": (192, 512, 64, 64, 128),
    "310B": (256, 1024, 64, 64, 128),
    "950": (248, 512, 64, 64, 256),
}
CHIPS = {
    chip: {memory: 1024 * size for memory, size in zip(_MEMORIES, sizes, strict=True)}
    for chip, sizes in _KIB.items()
}
DEFAULT_CHIP = "910B"
