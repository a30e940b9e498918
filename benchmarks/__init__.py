"""Speed and accuracy measurements. Run one with `python -m benchmarks.NAME`, or all with `make bench`."""
