"""Picks the architecture that a config names, and builds it from the weights."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from mindcore import nn
from mindcore.hub.config import Config
from mindcore.hub.files import Files, import_extra
from mindcore.hub.models import bert, gpt2, llama, resnet, vit
from mindcore.hub.weights import Weights
from mindcore.ops import checks

_Builder = Callable[[Config, Weights], nn.Cell]

# By the config's `model_type`, and then by its `architectures`, which says what head it has.
_MODELS: dict[str, dict[str, _Builder]] = {
    "bert": {
        "BertForMaskedLM": bert.MaskedWordBert,
        "BertForSequenceClassification": bert.BertClassifier,
    },
    "gpt2": {"GPT2LMHeadModel": gpt2.GPT2},
    "llama": {"LlamaForCausalLM": llama.Llama},
    "resnet": {"ResNetForImageClassification": resnet.ResNet},
    "vit": {"ViTForImageClassification": vit.ViT},
}


def list_architectures() -> list[str]:
    """The architectures that `load` knows, as the `model_type` of a config.json names them."""
    return list(_MODELS)


def load(
    name_or_folder: str | os.PathLike[str],
    *,
    revision: str | None = None,
    num_labels: int | None = None,
) -> nn.Cell:
    """A Cell with pretrained weights, in float32 and in evaluation mode, that returns logits.

    Its attribute `config` is the content of config.json. No code or pickle of the model's is run.

    Args:
        name_or_folder: A name on the Hugging Face Hub, such as "openai-community/gpt2", or a folder
            with config.json and safetensors weights.
        revision: A branch, tag or commit on the Hub.
        num_labels: Replace the head of BERT, ResNet or ViT by a random classifier of this size.
    """
    if num_labels is not None:
        num_labels = checks.integer("hub.load", "num_labels", num_labels, 1)
    files = Files(name_or_folder, revision)
    config = Config(files.name, files.json("config.json"), num_labels)
    build = _builder(config)  # before the weights are downloaded
    weights = Weights(files.name, files.tensors())
    model = build(config, weights)
    weights.check_all_taken()
    model.config = config.values
    return model


def load_tokenizer(name_or_folder: str | os.PathLike[str], *, revision: str | None = None) -> Any:
    """The tokenizer in a model's tokenizer.json, with `encode(text).ids` and `decode(ids)`.

    It is a `tokenizers.Tokenizer`, or from that library's version 1 on a `CompiledTokenizer`.
    """
    path = Files(name_or_folder, revision).path("tokenizer.json")
    tokenizers = import_extra("tokenizers")
    try:
        tokenizer = tokenizers.Tokenizer.from_file(str(path))
        return tokenizer.compile() if hasattr(tokenizers, "CompiledTokenizer") else tokenizer
    except Exception as error:  # The library raises nothing narrower.
        raise ValueError(f"hub: {path} is not a tokenizer: {error}") from error


def _builder(config: Config) -> _Builder:
    kind = config.get("model_type")
    if not isinstance(kind, str) or kind not in _MODELS:
        config.refuse("model_type", f"a known architecture ({', '.join(_MODELS)})")
    config.choice("quantization_config", None)
    heads = _MODELS[kind]
    if config.new_labels is None:
        return heads[config.choice("architectures", *([name] for name in heads))[0]]
    for name, build in heads.items():
        if name.endswith("Classification"):
            return build
    raise ValueError(f"hub.load: {kind} has no classifier, so it takes no num_labels")
