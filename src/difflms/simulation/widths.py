"""How many trials run side by side. The choice affects speed alone: every width gives the same bits."""

from difflms.lanes.compiler import has_wide_registers

# With more entries in a sample than this, or more bytes of samples in an iteration, four lanes fit the registers
# and caches of AVX2 better than eight.
FEW_ENTRIES = 6
FEW_BYTES = 2**15 // 3
# Up to here, eight lanes are the faster with AVX-512.
SOME_BYTES = 2**17
# Vectors this long fill the registers by themselves, and past this size further lanes only overflow the caches.
LONG_ENTRIES = 256
MANY_BYTES = 2**19


def group_size(sample_bytes: int) -> int:
    """Blocks are multiples of this many trials, on every processor."""
    return 8 if sample_bytes < SOME_BYTES else 4


def best_width(entries: int, sample_bytes: int) -> int:
    """A divisor of the group size, for `entries` real numbers in a sample and `sample_bytes` in an iteration."""
    if entries >= LONG_ENTRIES and sample_bytes > MANY_BYTES:
        return 1
    is_small = entries <= FEW_ENTRIES and sample_bytes < FEW_BYTES
    return group_size(sample_bytes) if is_small or has_wide_registers() else 4
