"""The openai backend against a real llama.cpp server on loopback."""

import json
import os
import shutil
import subprocess
import time
import urllib.request

import gguf
import pytest
from safetensors.torch import load_file

from concepts.construction.inversion import invert
from concepts.construction.subjects import Subject
from concepts.llm.options import LlmOptions
from owod_common import hub
from tests.support import SMALL_LLM, free_port


def write_gguf(folder, path):
    config, tokenizer, chat = (
        json.loads((folder / f"{n}.json").read_text())
        for n in ("config", "tokenizer", "tokenizer_config")
    )
    writer = gguf.GGUFWriter(path, "llama")
    for setter, key in [
        (writer.add_context_length, "max_position_embeddings"),
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_block_count, "num_hidden_layers"),
        (writer.add_feed_forward_length, "intermediate_size"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
        (writer.add_rope_freq_base, "rope_theta"),
        (writer.add_bos_token_id, "bos_token_id"),
        (writer.add_eos_token_id, "eos_token_id"),
    ]:
        setter(config[key])
    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    control = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in control else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges(
        [m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]]
    )
    writer.add_chat_template(chat["chat_template"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half_head = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, tensor in load_file(folder / "model.safetensors").items():
        if "q_proj" in name or "k_proj" in name:  # llama.cpp rotates neighbouring channels
            tensor = tensor.unflatten(0, (-1, 2, half_head)).transpose(1, 2).flatten(0, 2)
        values = (tensor.half() if tensor.dim() == 2 else tensor.float()).numpy()
        writer.add_tensor(names.get_name(name, [".weight"]), values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture
def address(tmp_path):
    program = os.environ.get("OWOD_TEST_LLAMA_SERVER") or shutil.which("llama-server")
    if not program:
        pytest.skip("llama-server is not on the PATH")
    write_gguf(hub.model_folder(SMALL_LLM), tmp_path / "small.gguf")
    port = free_port()
    flags = [
        "-m",
        tmp_path / "small.gguf",
        "--host",
        "127.0.0.1",
        "--port",
        port,
        "-c",
        4096,
        "--repeat-penalty",
        1.3,
    ]
    with subprocess.Popen(
        [program, *map(str, flags)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        for _ in range(300):
            try:
                urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=1).close()
                break
            except OSError:
                time.sleep(0.1)
        yield f"http://127.0.0.1:{port}/v1"
        process.kill()


def test_structured_answers_are_read_and_cached(address, tmp_path):
    options = LlmOptions(
        backend="openai",
        base_url=address,
        model="small",
        temperature=0,
        max_tokens=300,
        cache=tmp_path / "cache",
    )
    subjects = [Subject(name, name, "", "", "") for name in ("cat", "bus")]
    for expected_calls in (3, 0):
        oracle = options.oracle()
        assert oracle.ask("description", [subjects[0].values()])[0].strip()
        assert invert(oracle, subjects, ["wheels", "fur"]).shape == (2, 2)
        assert oracle.calls == expected_calls
