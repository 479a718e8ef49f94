"""Turns Python functions into compiled graphs. Users reach it through `mindcore.jit`."""
