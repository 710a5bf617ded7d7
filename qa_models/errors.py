"""`InputError` is defined in `tfrecords`, the lowest package that raises it."""

from tfrecords.errors import InputError

__all__ = ["InputError"]
