"""Published models, and small random ones with other settings, against the transformers library."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mindcore
from mindcore import Tensor, hub, ops

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

EXAMPLES = Path(__file__).parents[2] / "examples"
PUBLISHED = {
    "openai-community/gpt2": "AutoModelForCausalLM",
    "HuggingFaceTB/SmolLM2-135M-Instruct": "AutoModelForCausalLM",
    "google-bert/bert-base-uncased": "AutoModelForMaskedLM",
    "microsoft/resnet-50": "AutoModelForImageClassification",
    "google/vit-base-patch16-224": "AutoModelForImageClassification",
}
TEXT = "The capital of France is Paris, and the capital of Italy is"

BLOCKS = {"hidden_size": 32, "intermediate_size": 24, "num_attention_heads": 4}
BLOCKS |= {"num_hidden_layers": 2}
TOKENS = {"vocab_size": 50, "bos_token_id": 1, "eos_token_id": 2}
STAGES = {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [2, 1], "num_labels": 3}
LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "original_max_position_embeddings": 64}
LLAMA3 |= {"low_freq_factor": 1.0, "high_freq_factor": 4.0, "rope_theta": 500.0}
LINEAR = {"rope_type": "linear", "factor": 2.0, "rope_theta": 100.0}
UNTIED = {"tie_word_embeddings": False}
VARIANTS = [
    ("GPT2LMHeadModel", TOKENS | UNTIED | {"n_embd": 16, "n_head": 2, "n_layer": 2, "n_inner": 8}),
    ("LlamaForCausalLM", BLOCKS | TOKENS | {"rope_parameters": LLAMA3, "num_key_value_heads": 1}),
    ("LlamaForCausalLM", BLOCKS | TOKENS | {"rope_parameters": LINEAR, "head_dim": 4}),
    ("LlamaForCausalLM", BLOCKS | TOKENS | {"attention_bias": True, "mlp_bias": True}),
    ("BertForMaskedLM", BLOCKS | TOKENS),
    ("BertForMaskedLM", BLOCKS | TOKENS | UNTIED | {"hidden_act": "relu"}),
    ("BertForSequenceClassification", BLOCKS | TOKENS | {"num_labels": 3}),
    ("ResNetForImageClassification", STAGES | {"layer_type": "basic"}),
    ("ResNetForImageClassification", STAGES | {"downsample_in_bottleneck": True}),
    ("ResNetForImageClassification", STAGES | {"downsample_in_first_stage": True}),
    ("ViTForImageClassification", BLOCKS | {"image_size": 32, "qkv_bias": False}),
]


def inputs_for(kind, ids, image_shape):
    if kind in ("resnet", "vit"):
        return {"pixel_values": np.random.default_rng(0).standard_normal(image_shape, np.float32)}
    ids = np.array([ids, ids[::-1]])
    if kind != "bert":
        return {"input_ids": ids}
    places = np.arange(ids.shape[1])
    mask, segments = places < [[len(places)], [5]], places >= [[4], [2]]
    return {"input_ids": ids, "attention_mask": mask * 1, "token_type_ids": segments * 1}


def assert_same_results(ours, theirs, inputs):
    with torch.no_grad():
        expected = theirs(**{name: torch.tensor(x) for name, x in inputs.items()}).logits.numpy()
    for mode, run in ("eager", ours), ("graph", mindcore.jit(ours, fullgraph=True)):
        logits = run(**{name: Tensor(x) for name, x in inputs.items()}).asnumpy()
        assert logits.shape == expected.shape
        error = np.linalg.norm(logits - expected) / np.linalg.norm(expected)
        print(f"{ours.cls_name}, {mode}: relative error {error:.1e}")
        assert error < 1e-4
    if hasattr(ours, "generate"):
        ids = torch.tensor(inputs["input_ids"][:1])
        mask = torch.ones_like(ids)
        text = theirs.generate(ids, attention_mask=mask, max_new_tokens=24, do_sample=False)
        assert ours.generate(ids.tolist(), 24).tolist() == text.tolist()


@pytest.mark.parametrize("name", PUBLISHED)
def test_published_model(name):
    ours, ids = hub.load(name), None
    theirs = getattr(transformers, PUBLISHED[name]).from_pretrained(name, dtype=torch.float32)
    if "Image" not in PUBLISHED[name]:
        ids = hub.load_tokenizer(name).encode(TEXT).ids
        assert ids == transformers.AutoTokenizer.from_pretrained(name)(TEXT).input_ids
    assert_same_results(ours, theirs, inputs_for(theirs.config.model_type, ids, (1, 3, 224, 224)))


@pytest.fixture(params=VARIANTS, ids=[name for name, _ in VARIANTS])
def variant(request, tmp_path):
    """A random model, which is saved in `tmp_path`, and inputs for it."""
    name, settings = request.param
    torch.manual_seed(0)
    kind = getattr(transformers, name)
    model = kind(kind.config_class(**settings)).eval()
    with torch.no_grad():
        for parameter in model.parameters():  # Biases start at zero, which would hide a lost one.
            parameter += 0.2 * torch.randn_like(parameter)
    model.save_pretrained(tmp_path, max_shard_size="20KB")
    return model, inputs_for(model.config.model_type, list(range(3, 20)), (2, 3, 32, 32))


def test_variant(variant, tmp_path):
    assert_same_results(hub.load(tmp_path), *variant)


@pytest.mark.parametrize("variant", VARIANTS[4:], indirect=True, ids=lambda variant: variant[0])
def test_a_new_classifier_trains_with_the_rest(variant, tmp_path):
    mindcore.set_seed(0)
    model, inputs = hub.load(tmp_path, num_labels=5), [Tensor(x) for x in variant[1].values()]
    assert model(*inputs).shape == (2, 5)
    optimizer = mindcore.nn.Adam(model.trainable_params(), 1e-2)

    def loss():
        return ops.cross_entropy(model(*inputs), Tensor([4, 0]))

    model.set_train()
    before = loss()
    for _ in range(20):
        optimizer(mindcore.grad(loss, None, optimizer.parameters)())
    assert loss() < before / 2


def assert_same_images(name):
    ours = hub.load_image_transform(name)
    theirs = transformers.AutoImageProcessor.from_pretrained(name, backend="pil")
    for shape in (301, 404, 3), (517, 263, 3), (30, 41, 3):
        image = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
        np.testing.assert_allclose(ours(image), theirs(image).pixel_values[0], 1e-6, 1e-6)


@pytest.mark.parametrize("name", [name for name, kind in PUBLISHED.items() if "Image" in kind])
def test_published_image_transform(name):
    assert_same_images(name)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("ConvNext", {}),
        ("ConvNext", {"size": {"shortest_edge": 33}, "crop_pct": 0.9, "resample": 1}),
        ("ViT", {"size": {"height": 20, "width": 31}, "resample": 0, "do_normalize": False}),
        ("ViT", {"do_resize": False, "do_rescale": False, "image_mean": 3, "image_std": 2}),
    ],
)
def test_other_image_transforms(kind, settings, tmp_path):
    settings = {"image_processor_type": f"{kind}ImageProcessor", **settings}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(settings))
    assert_same_images(tmp_path)


def test_a_file_that_the_hub_lacks_is_named():
    with pytest.raises(FileNotFoundError, match="microsoft/resnet-50.*tokenizer.json"):
        hub.load_tokenizer("microsoft/resnet-50")


def output_of(example, *arguments):
    command = [sys.executable, "-W", "error::UserWarning", EXAMPLES / example, *arguments]
    print(output := subprocess.check_output(command, text=True))
    return output


def test_the_generating_example():
    output = output_of("generate_text.py", "Once upon a time", "--tokens", "12")
    assert output.startswith("Once upon a time") and len(output.split()) > 8


def test_the_fine_tuning_example():
    output = output_of("fine_tune_gpt2.py", "--steps", "3", "--batch-size", "2")
    before, after = map(float, re.findall(r"loss \w+: (\S+)", output))
    assert after < before
