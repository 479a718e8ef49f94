"""Loading from folders, and generation. tests/external compares the models with transformers."""

import json
import sys

import numpy as np
import pytest
from comparing import assert_same

import mindcore
from mindcore import Tensor, hub, ops

WORDS, WIDTH = 24, 16
CONFIGS = {
    "gpt2": {"n_embd": WIDTH, "n_head": 2, "n_layer": 1, "n_positions": 200},
    "llama": {
        "hidden_size": WIDTH, "intermediate_size": 8, "max_position_embeddings": 200,
        "num_attention_heads": 4, "num_hidden_layers": 1, "num_key_value_heads": 2,
    },
}  # fmt: skip
GPT2_LAYERS = {
    "h.0.ln_1": (WIDTH,), "h.0.ln_2": (WIDTH,), "ln_f": (WIDTH,),
    "h.0.attn.c_attn": (WIDTH, 48), "h.0.attn.c_proj": (WIDTH, WIDTH),
    "h.0.mlp.c_fc": (WIDTH, 64), "h.0.mlp.c_proj": (64, WIDTH),
}  # fmt: skip
LLAMA_BLOCK = {
    "input_layernorm": (WIDTH,), "post_attention_layernorm": (WIDTH,),
    "self_attn.q_proj": (WIDTH, WIDTH), "self_attn.o_proj": (WIDTH, WIDTH),
    "self_attn.k_proj": (8, WIDTH), "self_attn.v_proj": (8, WIDTH),
    "mlp.gate_proj": (8, WIDTH), "mlp.up_proj": (8, WIDTH), "mlp.down_proj": (WIDTH, 8),
}  # fmt: skip
SHAPES = {
    "gpt2": {"wte.weight": (WORDS, WIDTH), "wpe.weight": (200, WIDTH)}
    | {f"{name}.weight": shape for name, shape in GPT2_LAYERS.items()}
    | {f"{name}.bias": shape[-1:] for name, shape in GPT2_LAYERS.items()},
    "llama": {"model.embed_tokens.weight": (WORDS, WIDTH), "lm_head.weight": (WORDS, WIDTH)}
    | {"model.norm.weight": (WIDTH,)}
    | {f"model.layers.0.{name}.weight": shape for name, shape in LLAMA_BLOCK.items()},
}
PROMPTS = [[1, 5, 9], [7, 2, 3]]


def random_weights(kind):
    random = np.random.default_rng(0)
    return {
        name: Tensor(random.normal(0, 0.5, shape), mindcore.float32)
        for name, shape in SHAPES[kind].items()
    }


def save(weights, path):
    listed = [{"name": name, "data": x} for name, x in weights.items() if x is not None]
    mindcore.save_checkpoint(listed, str(path), format="safetensors")


def write(folder, kind="gpt2", weights=None, **settings):
    config = {"model_type": kind, "vocab_size": WORDS} | CONFIGS[kind] | settings
    (folder / "config.json").write_text(json.dumps(config))
    save(random_weights(kind) | (weights or {}), folder / "model.safetensors")
    return folder


@pytest.fixture(autouse=True)
def _without_the_extra(monkeypatch):
    """So no test here can reach the network."""
    for name in ("huggingface_hub", "tokenizers"):
        monkeypatch.setitem(sys.modules, name, None)


@pytest.fixture(params=CONFIGS)
def model(request, tmp_path):
    return hub.load(write(tmp_path, request.param))


@pytest.fixture
def llama(tmp_path):
    return hub.load(write(tmp_path, "llama"))


def test_list():
    assert hub.list() == ["bert", "gpt2", "llama", "resnet", "vit"]


@pytest.mark.parametrize("mode", [mindcore.PYNATIVE_MODE, mindcore.GRAPH_MODE])
def test_the_cache_gives_the_tokens_of_the_whole_text(model, mode):
    mindcore.set_context(mode=mode)
    text = model.generate(PROMPTS, 12)
    assert text.shape == (2, 15) and text[:, :3].tolist() == PROMPTS
    assert text[:, 3:].tolist() == model(text).argmax(-1)[:, 2:-1].tolist()


def test_the_decode_step_compiles_once(model):
    model.generate(PROMPTS, 4)
    history = mindcore.explain(model.decode_step)
    assert "compiled" in history and "eager" not in history
    model.generate([[4], [6]], 20, do_sample=True, top_k=3)
    assert mindcore.explain(model.decode_step) == history


def test_generating_in_a_half_type(model):
    expected = model(Tensor(PROMPTS))
    model.to_float(mindcore.float16)
    assert_same(model(Tensor(PROMPTS)).astype(mindcore.float32), expected, 2e-2)
    text = model.generate(PROMPTS, 4)
    assert text[:, 3:].tolist() == model(text).argmax(-1)[:, 2:-1].tolist()


def test_an_ended_text_repeats_its_last_token_until_all_have_ended(llama):
    free = llama.generate(PROMPTS, 12)[:, 3:].tolist()
    end = next(token for token in free[0] if token != free[1][0])
    for row, text in zip(free, llama.generate(PROMPTS, 12, eos_token_id=end).tolist(), strict=True):
        kept = row[: row.index(end)] if end in row else row
        assert text[3:] == kept + [end] * (len(text) - 3 - len(kept))
    assert llama.generate(PROMPTS, 12, eos_token_id=[free[0][0], free[1][0]]).shape == (2, 4)


@pytest.mark.parametrize(
    "options", [{}, {"temperature": 2.0}, {"top_k": 3}, {"top_p": 0.6}, {"top_k": 99, "top_p": 1}]
)
def test_samples_follow_the_distribution(llama, options):
    logits = llama(Tensor([[1]])).asnumpy()[0, 0] / options.get("temperature", 1)
    chances, total = np.zeros(WORDS), np.exp(logits).sum()
    for token in np.argsort(-logits)[: options.get("top_k")]:
        if chances.sum() < options.get("top_p", 1):
            chances[token] = np.exp(logits[token]) / total
    mindcore.set_seed(0)
    drawn = llama.generate([[1]] * 2000, 1, do_sample=True, **options).asnumpy()[:, 1]
    assert chances[drawn].all()
    assert np.abs(np.bincount(drawn, minlength=WORDS) / 2000 - chances / chances.sum()).max() < 0.04


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"max_new_tokens": 198}, "3 tokens and 198 new ones are more than the model's 200"),
        ({"top_k": 3}, "need do_sample=True"),
        ({"do_sample": True, "temperature": 0}, "temperature"),
        ({"do_sample": True, "top_p": 0}, "top_p"),
        ({"input_ids": [1, 2]}, r"\(batch, length\)"),
        ({"input_ids": [[]]}, "a length from 1 to 200"),
    ],
)
def test_bad_arguments_of_generate(llama, arguments, message):
    with pytest.raises(ValueError, match=message):
        llama.generate(**{"input_ids": PROMPTS} | arguments)


def test_tied_weights_are_one_parameter_that_trains_and_is_saved(tmp_path):
    model, fresh = hub.load(write(tmp_path)), hub.load(tmp_path)
    assert model.head.weight is model.words.embedding_table
    assert len(model.trainable_params()) == len(SHAPES["gpt2"])
    optimizer, ids = mindcore.nn.SGD(model.trainable_params(), 0.01), Tensor(PROMPTS)
    step = mindcore.value_and_grad(
        lambda: ops.cross_entropy(model(ids)[:, 1], ids[:, 2]), None, optimizer.parameters
    )
    before, gradients = step()
    optimizer(gradients)
    assert step()[0] < before
    mindcore.save_checkpoint(model, str(tmp_path / "tuned.ckpt"))
    mindcore.load_checkpoint(str(tmp_path / "tuned.ckpt"), fresh)
    assert_same(fresh(ids), model(ids))


def test_shards_and_links(tmp_path):
    expected = hub.load(write(tmp_path))(Tensor(PROMPTS))
    (tmp_path / "model.safetensors").unlink()
    weights = random_weights("gpt2")
    places = {name: f"{i % 2}.safetensors" for i, name in enumerate(weights)}
    for file in set(places.values()):
        save({name: x for name, x in weights.items() if places[name] == file}, tmp_path / file)
    (tmp_path / "0.safetensors").rename(tmp_path / "blob")  # as in the Hub's cache
    index = tmp_path / "model.safetensors.index.json"
    index.write_text(json.dumps({"weight_map": places}))
    with pytest.raises(FileNotFoundError, match="has no 0.safetensors"):
        hub.load(tmp_path)
    (tmp_path / "0.safetensors").symlink_to("blob")
    assert_same(hub.load(tmp_path)(Tensor(PROMPTS)), expected)
    index.write_text(json.dumps({"weight_map": {"wte.weight": "../0.safetensors"}}))
    with pytest.raises(ValueError, match="not a safetensors file beside it"):
        hub.load(tmp_path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "t5"}, r"known architecture \(bert, gpt2, .*but is 't5'"),
        ({"architectures": ["GPT2ForQuestionAnswering"]}, "GPT2ForQuestionAnswering"),
        ({"quantization_config": {"bits": 4}}, "quantization_config"),
        ({"scale_attn_weights": False}, "scale_attn_weights must be True"),
        ({"activation_function": "mish"}, "activation_function .* but is 'mish'"),
        ({"n_head": 3}, "n_head must be a divisor of 16"),
        ({"n_embd": "16"}, "n_embd must be a positive integer"),
        ({"n_layer": 10**12}, "lacks the weight 'h.1.ln_1.weight'"),
        ({"vocab_size": 10**12}, r"'wte.weight' .* shape \(24, 16\), but .* \(1000000000000, 16\)"),
        ({"weights": {"ln_f.bias": None}}, "lacks the weight 'ln_f.bias'"),
        ({"weights": {"ln_f.bias": Tensor([1] * WIDTH)}}, "'ln_f.bias' .* is Int64"),
        ({"weights": {"h.1.ln_1.bias": Tensor([1.0])}}, "no place: h.1.ln_1.bias"),
        ({"kind": "llama", "rope_scaling": {"rope_type": "yarn"}}, "rope_type .* but is 'yarn'"),
    ],
)
def test_a_fault_in_the_config_or_the_weights_is_named(tmp_path, changes, message):
    with pytest.raises(ValueError, match=message):
        hub.load(write(tmp_path, **changes))


def test_a_missing_or_damaged_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="no folder .*absent"):
        hub.load(tmp_path / "absent")
    with pytest.raises(FileNotFoundError, match="has no config.json"):
        hub.load(tmp_path)
    (write(tmp_path) / "model.safetensors").write_bytes(b"short")
    with pytest.raises(ValueError, match="model.safetensors"):
        hub.load(tmp_path)
    (tmp_path / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    with pytest.raises(FileNotFoundError, match="has no model.safetensors\nPickled weights"):
        hub.load(tmp_path)
    (tmp_path / "config.json").write_text("{")
    with pytest.raises(ValueError, match="config.json is not valid JSON"):
        hub.load(tmp_path)


def test_arguments_that_do_not_apply_raise(tmp_path):
    with pytest.raises(ValueError, match="has no revision"):
        hub.load(write(tmp_path), revision="main")
    with pytest.raises(ValueError, match="gpt2 has no classifier"):
        hub.load(tmp_path, num_labels=2)


def test_the_missing_extra_is_named(tmp_path):
    (tmp_path / "tokenizer.json").touch()
    with pytest.raises(ImportError, match=r"huggingface_hub: pip install 'mindcore\[hub\]'"):
        hub.load("openai-community/gpt2")
    with pytest.raises(ImportError, match=r"tokenizers: pip install 'mindcore\[hub\]'"):
        hub.load_tokenizer(tmp_path)


def image_transform(folder, model_type="resnet", **settings):
    (folder / "config.json").write_text(json.dumps({"model_type": model_type}))
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return hub.load_image_transform(folder)


def test_the_image_transform_crops_and_normalizes_alone_and_in_a_pipeline(tmp_path):
    prepare = image_transform(tmp_path, size=4, crop_pct=0.5, image_mean=[0, 0.5, 1], image_std=2)
    images = np.random.default_rng(0).integers(256, size=(2, 8, 11, 3), dtype=np.uint8)
    expected = ((images[:, 2:6, 3:7] / 255 - [0, 0.5, 1]) / 2).transpose(0, 3, 1, 2)
    assert_same(Tensor(prepare(images[0])), expected[0].astype(np.float32))
    rows = mindcore.dataset.NumpySlicesDataset(images, shuffle=False).map(prepare).batch(2)
    assert_same(next(iter(rows))[0], expected.astype(np.float32))
    assert image_transform(tmp_path, "vit")(images[0]).shape == (3, 224, 224)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"image_processor_type": "CLIPImageProcessor"}, "preprocessor_config.json.*ConvNext's"),
        ({"model_type": "gpt2"}, " config.json.*model_type must be 'resnet' or 'vit'"),
        ({"model_type": None}, " config.json.*model_type must be 'resnet' or 'vit'"),
        ({"size": {"height": 8}}, "preprocessor_config.json.*shortest_edge must be"),
        ({"size": 8, "crop_pct": 0}, r"crop_pct must be in \(0, 1\]"),
        ({"do_center_crop": True}, "do_center_crop must be False"),
        ({"resample": 4}, "resample must be 3 or 0 or 1 or 2, but is 4"),
        ({"image_mean": [1, 2]}, "image_mean must be a number, or one for each"),
        ({"image_std": 0}, "std must"),
    ],
)
def test_a_fault_in_the_settings_for_images_is_named(tmp_path, settings, message):
    with pytest.raises(ValueError, match=message):
        image_transform(tmp_path, **settings)
