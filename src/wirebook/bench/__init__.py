"""The benchmarks that the book charts. Each has `add_arguments(parser)` and `run(args) -> rows`."""
