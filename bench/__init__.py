"""Measures Arauto, and its peers, from publish to arrival. See README.md in this folder."""


class BenchError(Exception):
    """A measurement that does not count, such as one in which an accepted event never arrived."""
