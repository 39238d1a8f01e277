"""Documents and pickles, and the migrations from their older formats."""
