"""From a call to its result: leaves, layouts, programs, segments and pipelines."""
