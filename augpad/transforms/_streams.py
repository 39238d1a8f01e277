"""Pickles name `Stream` by this module."""

from ..core._streams import Stream

__all__ = ["Stream"]
