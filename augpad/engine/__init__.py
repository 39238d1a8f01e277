"""The pad functions: `pad`, `crop`, `flip`, `pad_stack` and `pad_backward`."""
