import json

import pytest

from concepts.construction.inversion import invert
from concepts.construction.subjects import describe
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
        "--cache",
        "c",
        cwd=tmp_path,
        env={"OPENAI_API_KEY": key},
    )
    assert "bad key" in done.stderr and key not in done.stderr + done.stdout
    assert not [
        path for path in tmp_path.rglob("*") if path.is_file() and key.encode() in path.read_bytes()
    ]


def test_grading_counts_cells_and_reads_a_spreadsheets_csv(server, tmp_path):
    path = tmp_path / "truth.csv"
    path.write_bytes(
        "\ufeffclass;wheels;fur;\r\ncar;TRUE;0;\r\n;;;\r\ncat;0;1;\r\nbird;0;1;\r\n".encode()
    )
    result = grade(oracle(server, tmp_path), read_truth(path))
    assert result.predicted == {"wheels": ["car"], "fur": ["cat"]}
    assert (result.f1, result.auc) == pytest.approx((2 * 2 / (2 + 3), (1 + 0.75) / 2))
