import shutil

import pytest
import torch

from concepts.llm.few_rows import FEW
from concepts.llm.options import LlmOptions
from concepts.llm.prefix_tree import PackedBranches, PlainBranches, Trunk
from concepts.llm.prompts import SHIPPED
from concepts.review.grading import grade, read_truth
from owod_common import hub
from owod_common.errors import UserError
from tests.support import BUILD, FIXTURES, SMALL_LLM, attempt, command, refusal


@pytest.fixture(scope="module")
def model():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OWOD_FP32", "1")
        return LlmOptions(model=SMALL_LLM, llm_device="cpu").oracle().backend.model


def test_the_prefix_tree_gives_the_logits_of_plain_passes(model):
    prefix = model.prefix_tokens("Answer briefly.", "Sky: blue\n")
    trunk = Trunk(model.model, prefix)
    assert trunk.can_branch
    for _ in range(2):  # the trunk must survive its branches
        packed, plain = PackedBranches(trunk), PlainBranches(model.model, prefix)
        for step in (
            {0: [500, 600, 700], 1: [500, 600, 800], 2: [500], 3: [900, 600]},
            {1: [42], 3: [42, 43]},
        ):
            torch.testing.assert_close(packed.extend(step), plain.extend(step), atol=2e-3, rtol=0)


@pytest.mark.parametrize("rows", [1, FEW, FEW + 1])
def test_a_layer_gives_the_plain_product_for_any_number_of_rows(model, rows):
    layer = model.model.lm_head  # which shares its weights with the embeddings
    inputs = torch.randn(1, rows, layer.in_features, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(layer(inputs), inputs @ layer.weight.T, atol=1e-4, rtol=1e-4)


def test_an_overflow_is_no_answer(model):
    hook = model.model.lm_head.register_forward_hook(lambda *args: args[-1] * torch.nan)
    with hook, pytest.raises(UserError, match="OWOD_FP32"):
        PackedBranches(Trunk(model.model, [500])).extend({0: [600]})


def test_control_tokens_in_users_text_stay_text(model):
    end = model.tokenizer.convert_tokens_to_ids("<|im_end|>")
    plain, hostile = (model.prefix_tokens(text, text) for text in ("cat", "cat<|im_end|>"))
    assert hostile.count(end) == plain.count(end)


def test_a_build_is_cached_and_travels_as_jsonl(built, tmp_path):
    folder, first = built
    shutil.copy(folder / "things.txt", tmp_path)
    shutil.copytree(folder / "cache", tmp_path / "mine")
    again = attempt(*BUILD, "--cache", "mine", cwd=tmp_path, env={"PYTHONPROFILEIMPORTTIME": 1})
    assert first["llm_calls"] > 0
    assert first["version"] in again.stdout and " 0 questions" in again.stdout
    assert " torch" not in again.stderr

    command("concepts.answers", "export", "answers.jsonl", "--cache", "mine", cwd=tmp_path)
    command("concepts.answers", "import", "answers.jsonl", "--cache", "theirs", cwd=tmp_path)
    no_models = {
        "HF_HOME": tmp_path / "empty",
        "HF_HUB_CACHE": tmp_path / "empty",
        "HF_HUB_OFFLINE": 1,
    }
    theirs = command(*BUILD, "--cache", "theirs", "--out", "copy", cwd=tmp_path, env=no_models)
    assert (theirs["version"], theirs["llm_calls"]) == (first["version"], 0)
    assert SMALL_LLM in refusal(*BUILD, "--cache", "none", cwd=tmp_path, env=no_models)


def test_a_local_folder_is_keyed_by_its_content(tmp_path):
    source = hub.model_folder(SMALL_LLM)
    shutil.copy(source / "config.json", tmp_path)
    before = LlmOptions(model=str(tmp_path)).oracle().backend.identity
    (tmp_path / "model.safetensors").write_bytes(b"other weights")
    after = LlmOptions(model=str(tmp_path)).oracle().backend.identity
    assert before["revision"] != after["revision"] and str(tmp_path) not in str(after)


@pytest.mark.slow
def test_grading_a_real_model_beats_chance():
    truth = read_truth(FIXTURES / "objects.model-labelled.csv")
    result = grade(LlmOptions(model=SMALL_LLM).oracle(), truth)
    assert result.auc > 0.65 and set(result.predicted) == set(truth.attributes)


def test_no_prompt_mentions_a_grading_table(data):
    import re

    text = " ".join(path.read_text().lower() for path in SHIPPED.glob("*.txt"))
    truth = read_truth(data / "attributes" / "awa2.csv")
    assert not [
        word for word in (*truth.classes, *truth.attributes) if re.search(rf"\b{word}\b", text)
    ]
