import inspect
import json
import os
import typing

import pytest
from openai.types.shared import chat_model

from concepts.construction.inversion import invert
from concepts.construction.subjects import describe
from concepts.llm.openai_api import DEFAULT_MODEL
from concepts.llm.openai_client import Server
from concepts.llm.options import LlmOptions
from concepts.review.grading import grade, read_truth
from owod_common.errors import UserError
from tests.scripted_server import completion
from tests.support import attempt

QUESTION = [{"name": "cat", "domain": ""}]
FAULTS = {
    "429": (429, '{"error": {"message": "slow down"}}'),
    "503": (503, "overloaded"),
    "refused": completion(None, refusal="I cannot"),
    "cut off": completion('{"description": "a th', "length"),
    "not JSON": completion("Sure! A cat has whiskers."),
    "right shape": completion('{"description": 7}'),
    "no chat completion": (200, "<html>Log in</html>"),
}


def oracle(server, tmp_path, **more):
    return LlmOptions(backend="openai", base_url=server.url, cache=tmp_path, **more).oracle()


@pytest.mark.parametrize("fault", [*FAULTS.values(), 1.5], ids=[*FAULTS, "time-out"])
def test_a_passing_fault_is_retried(server, tmp_path, fault):
    server.faults = [fault]
    assert "whiskers" in oracle(server, tmp_path, timeout=1).ask("description", QUESTION)[0]
    assert len(server.requests) == 2


@pytest.mark.parametrize("cause", FAULTS)
def test_a_lasting_fault_is_named_bounded_and_not_cached(server, tmp_path, cause):
    server.faults = [FAULTS[cause]] * 50
    with pytest.raises(UserError, match=f"{cause}|overloaded"):
        oracle(server, tmp_path).ask("description", QUESTION)
    assert len(server.requests) <= 5
    server.faults = []
    assert "whiskers" in oracle(server, tmp_path).ask("description", QUESTION)[0]


def test_requests_are_strict_bounded_and_send_only_what_was_set(server, tmp_path):
    server.delay = 0.05
    oracle(server, tmp_path, concurrency=3).ask(
        "description", [{"name": f"n{i}", "domain": "x-rays"} for i in range(12)]
    )
    assert 2 <= server.most_busy <= 3
    request = server.requests[0]
    assert request["response_format"]["json_schema"]["strict"] and "x-rays" in request["question"]
    assert not {"temperature", "max_tokens", "logprobs"} & set(request)


def test_answers_in_flight_outlive_a_failure(server, tmp_path):
    questions = [{"name": f"n{i}", "domain": ""} for i in range(4)]
    server.faults = [0.3, 0.3, 0.3, (400, "bad")]
    with pytest.raises(UserError):
        oracle(server, tmp_path).ask("description", questions)
    second = oracle(server, tmp_path)
    second.ask("description", questions)
    assert second.calls == 1


def test_invented_class_names_are_left_out(server, tmp_path):
    server.alter = lambda kind, reply: (
        {"classes": ["Cars", "spaceship"]} if kind == "inversion_list" else reply
    )
    asking = oracle(server, tmp_path)
    table = invert(asking, describe(asking, ["car", "cat"], {}, ""), ["wheels"])
    assert (table > 0).tolist() == [[True], [False]]


def test_the_key_reaches_no_file_and_no_log(server, tmp_path):
    key = "sk-test-0123456789abcdef"
    (tmp_path / "things.txt").write_text("cat\nbus\n")
    server.faults = [
        completion(json.dumps({"description": f"echo {key}"})),
        (401, f"bad key {key}"),
    ]
    done = attempt(
        "concepts.build",
        "--classes",
        "things.txt",
        *server.flags,
        "--api-key-env",
        "OWN_KEY",
        "--cache",
        "c",
        cwd=tmp_path,
        env={"OWN_KEY": key},
    )
    assert "bad key" in done.stderr and key not in done.stderr + done.stdout
    assert not [
        path for path in tmp_path.rglob("*") if path.is_file() and key.encode() in path.read_bytes()
    ]


@pytest.fixture
def credentials(monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", f"secret-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: secret-team\nAuthorization: secret-own")


@pytest.mark.parametrize("by_flag", [True, False])
def test_other_servers_get_none_of_openais_credentials(
    server, tmp_path, monkeypatch, credentials, by_flag
):
    monkeypatch.setenv("OPENAI_BASE_URL", "" if by_flag else server.url)
    monkeypatch.setenv("OWN_KEY", "cat")  # a placeholder, which must not be cut from answers
    for variable, sent in ((None, "no-key-needed"), ("OWN_KEY", "cat")):
        options = {"base_url": server.url if by_flag else None, "api_key_env": variable}
        server.alter = lambda kind, reply: {"description": "a cat"}
        asking = LlmOptions(backend="openai", cache=tmp_path / sent, **options).oracle()
        assert asking.ask("description", QUESTION) == ["a cat"]
        assert server.headers[-1]["authorization"] == f"Bearer {sent}"
    assert "secret" not in str(server.headers)
    assert os.environ["OPENAI_API_KEY"] == "secret-API_KEY"


@pytest.mark.parametrize(
    ("url", "trusted"),
    [
        ("", True),
        ("https://eu.api.openai.com/v1/", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com.example/v1", False),
        ("https://api.openai.com@other.example/v1", False),
        ("https://other.example/api.openai.com", False),
    ],
)
def test_the_client_holds_openais_credentials_for_openai_alone(credentials, url, trusted):
    client = Server(url, None, 1).client()  # nothing is sent
    held = (client.api_key, client.organization, client.project, client.default_headers)
    assert ["secret" in str(value) for value in held] == [trusted] * 4


def test_a_key_given_for_its_variable_is_not_repeated(server, tmp_path):
    with pytest.raises(UserError, match="name of an environment variable") as caught:
        oracle(server, tmp_path, api_key_env="sk-0123456789").ask("description", QUESTION)
    assert "sk-" not in str(caught.value) and not server.requests


def test_the_sdk_lists_no_shutdown_for_the_default_model():
    deprecated = inspect.getsource(chat_model).partition("Deprecated values")[2]
    assert DEFAULT_MODEL in typing.get_args(chat_model.ChatModel)
    assert '"gpt-4o-mini"' in deprecated and f'"{DEFAULT_MODEL}"' not in deprecated


def test_the_token_limit_goes_by_the_name_that_the_server_takes(server, tmp_path):
    asking = oracle(server, tmp_path, max_tokens=50)
    refusal = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    server.faults = [0.0, (400, json.dumps({"error": {"message": refusal}}))]
    for name in ("cat", "bus", "car"):
        asking.ask("description", [{"name": name, "domain": ""}])
    sent = [{k: v for k, v in request.items() if "tokens" in k} for request in server.requests]
    assert sent == [{"max_tokens": 50}] * 2 + [{"max_completion_tokens": 50}] * 2


def test_grading_counts_cells_and_reads_a_spreadsheets_csv(server, tmp_path):
    path = tmp_path / "truth.csv"
    path.write_bytes(
        "\ufeffclass;wheels;fur;\r\ncar;TRUE;0;\r\n;;;\r\ncat;0;1;\r\nbird;0;1;\r\n".encode()
    )
    result = grade(oracle(server, tmp_path), read_truth(path))
    assert result.predicted == {"wheels": ["car"], "fur": ["cat"]}
    assert (result.f1, result.auc) == pytest.approx((2 * 2 / (2 + 3), (1 + 0.75) / 2))
