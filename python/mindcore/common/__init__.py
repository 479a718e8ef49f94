"""Tensors, parameters, dtypes and gradients."""
