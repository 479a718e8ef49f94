"""Pretrained models, from the Hugging Face Hub or from a folder."""

from mindcore.hub.images import load_image_transform
from mindcore.hub.loading import list_architectures as list
from mindcore.hub.loading import load, load_tokenizer

__all__ = ["list", "load", "load_image_transform", "load_tokenizer"]
