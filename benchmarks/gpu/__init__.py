"""All that needs a GPU, in one run of under ten minutes. See `python -m benchmarks.gpu --help`."""
