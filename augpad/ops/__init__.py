"""The primitives. Each states what it reads, how points move, its inverse and its passes."""
