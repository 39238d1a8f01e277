"""Passes over pixels and coordinates, and what runs them: C++, array operations or Triton."""
