"""The benchmarks. Start with ``python -m benchmarks --help``."""
