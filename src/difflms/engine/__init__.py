"""Assembles parts into compiled kernels that advance a network, or one node, over samples."""
