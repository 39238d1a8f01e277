"""What every layer needs: array libraries, PIL images, threads and the native module."""
