"""Prepares images as a model's preprocessor_config.json says."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from mindcore.hub.config import Config
from mindcore.hub.files import Files

if TYPE_CHECKING:
    from mindcore.dataset.transforms import Compose

_FILE = "preprocessor_config.json"
_USUAL_PROCESSORS = {"resnet": "ConvNext", "vit": "ViT"}  # by the model's type
_LEAST_UNCROPPED = 384  # From this size on, the ConvNext processor squeezes the whole image in.


def load_image_transform(
    name_or_folder: str | os.PathLike[str], *, revision: str | None = None
) -> Compose:
    """A transform from an RGB image to the model's input, a float32 array of (3, height, width).

    The image is a PIL image, or a uint8 array of (height, width, 3). Call the transform on one, or
    give it to `Dataset.map`.
    """
    from mindcore.dataset import transforms, vision  # Text models need not load these.

    files = Files(name_or_folder, revision)
    config = Config(files.name, files.json(_FILE), file=_FILE)
    crops = _processor(files, config) == "ConvNext"
    for step in ("do_center_crop", "do_pad"):
        config.choice(step, False)

    steps: list[Callable[..., Any]] = []
    if config.flag("do_resize", True):
        # The file has Pillow's numbers, and the models were trained on Pillow's smoothing.
        filtering = vision.Inter(config.choice("resample", 3 if crops else 2, 0, 1, 2, 3))
        size = _size(config, crops)
        steps.append(vision.ToPIL())
        if crops and size[0] < _LEAST_UNCROPPED:
            if not 0 < (share := config.number("crop_pct", 0.875)) <= 1:
                config.refuse("crop_pct", "in (0, 1]")
            # An array's crop rounds its corner down, as the processor's does.
            steps += [vision.Resize(int(size[0] / share), filtering), vision.ToNumpy()]
            steps.append(vision.CenterCrop(size))
        else:
            steps.append(vision.Resize(size, filtering))
    factor = config.number("rescale_factor", 1 / 255) if config.flag("do_rescale", True) else 1
    steps.append(vision.Rescale(factor, 0))
    if config.flag("do_normalize", True):
        steps.append(vision.Normalize(_colour(config, "image_mean"), _colour(config, "image_std")))
    return transforms.Compose([*steps, vision.HWC2CHW()])


def _processor(files: Files, config: Config) -> str:
    for key in ("image_processor_type", "feature_extractor_type"):
        if (name := config.get(key)) is not None:
            known = re.fullmatch(r"(ConvNext|ViT)(ImageProcessor\w*|FeatureExtractor)", str(name))
            if not known:
                config.refuse(key, "ConvNext's or ViT's")
            return known[1]
    model = Config(files.name, files.json("config.json"))
    if (processor := _USUAL_PROCESSORS.get(str(model.get("model_type")))) is None:
        model.refuse("model_type", " or ".join(map(repr, _USUAL_PROCESSORS)))
    return processor


def _size(config: Config, crops: bool) -> tuple[int, int]:
    if not isinstance(config.get("size"), dict):
        return (config.size("size", _LEAST_UNCROPPED if crops else 224),) * 2
    sides = config.section("size")
    if crops:
        return (sides.size("shortest_edge"),) * 2
    return sides.size("height"), sides.size("width")


def _colour(config: Config, key: str) -> list[float]:
    value = config.get(key, 0.5)
    channels = value if isinstance(value, list) else [value] * 3
    if len(channels) != 3 or not all(type(x) in (int, float) for x in channels):
        config.refuse(key, "a number, or one for each of three channels")
    return channels
