"""A Model Context Protocol textbook that runs, and the tools that it builds."""

__version__ = "0.1.0"
