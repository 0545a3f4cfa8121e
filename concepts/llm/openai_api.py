"""The `openai` backend: OpenAI, or any server that speaks its chat API."""

import json
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import cached_property
from itertools import islice
from typing import Any

from concepts.llm.backend import Values
from concepts.llm.openai_client import Server
from concepts.llm.prompts import Answer, Prompt
from owod_common.errors import UserError

DEFAULT_MODEL = "gpt-5.4-mini"
ATTEMPTS = 3  # for a reply that is no valid answer; the SDK retries 429, 5xx and time-outs
SHORTEST_SECRET = 8  # a shorter key is a placeholder, and may be an ordinary word


class OpenAIBackend:
    reads_logits = False

    def __init__(
        self, model: str, server: Server, *, concurrency: int, decoding: dict[str, Any]
    ) -> None:
        self._server, self._concurrency = server, concurrency
        # Ollama reads only max_tokens, which reasoning models refuse.
        self._limit_field = "max_completion_tokens" if server.is_openai else "max_tokens"
        # Reasoning models reject these, so only what the user set is sent.
        self._decoding = {name: value for name, value in decoding.items() if value is not None}
        self.identity: dict[str, Any] = {"backend": "openai", "model": model, **self._decoding}
        # Two servers may give one name to different models.
        self.settings: dict[str, Any] = {"server": server.url.rstrip("/")}

    def answer(self, prompt: Prompt, questions: Sequence[Values]) -> Iterator[dict[int, Answer]]:
        """After a failure nothing new is sent, and the answers in flight are still kept."""
        client = self._client
        waiting = iter(enumerate(questions))
        running: dict[Future[Answer], int] = {}
        failure: BaseException | None = None
        with ThreadPoolExecutor(self._concurrency) as pool:
            while True:
                room = 0 if failure else self._concurrency - len(running)
                for number, values in islice(waiting, room):
                    running[pool.submit(self._ask, client, prompt, values)] = number
                if not running:
                    break
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    number = running.pop(future)
                    failure = failure or future.exception()
                    if not future.exception():
                        yield {number: future.result()}
        if failure:
            raise failure

    @cached_property
    def _client(self) -> Any:
        return self._server.client()

    def _ask(self, client: Any, prompt: Prompt, values: Values) -> Answer:
        import openai

        instruction, examples, question = prompt.render(values)
        content = (
            f"{instruction}\n\nExamples:\n{examples}\nAnswer for:\n{question}\n\n"
            f"Reply with one JSON object of this schema: {json.dumps(prompt.schema)}"
        )
        schema = {"name": prompt.name, "strict": True, "schema": prompt.schema}
        for _ in range(ATTEMPTS):
            try:
                response = self._send(
                    client,
                    model=self.identity["model"],
                    messages=[{"role": "user", "content": content}],
                    response_format={"type": "json_schema", "json_schema": schema},
                )
            except openai.APIStatusError as error:
                problem = f"status {error.status_code}, {error.response.text}"
                if error.status_code in (401, 403) and not self._server.is_openai:
                    problem = f"--api-key-env names the variable with this server's key; {problem}"
                break
            except openai.OpenAIError as error:
                problem = str(error)
                break
            outcome = read_reply(prompt, _redacted(response.text, client.api_key))
            if isinstance(outcome, dict):
                return outcome
            problem = outcome
        raise UserError(
            f"no answer to the {prompt.name} question {question[:80]!r}: "
            f"{_redacted(problem, client.api_key)[:300]}. "
            "The answers so far are cached; run the command again to carry on"
        )

    def _send(self, client: Any, **request: Any) -> Any:
        """Another server may front a reasoning model; its refusal settles the limit's name."""
        import openai

        field = self._limit_field
        decoding = {field if k == "max_tokens" else k: v for k, v in self._decoding.items()}
        try:
            return client.chat.completions.with_raw_response.create(**request, **decoding)
        except openai.BadRequestError as error:
            if "max_tokens" not in decoding or "max_completion_tokens" not in error.response.text:
                raise
        self._limit_field = "max_completion_tokens"
        return self._send(client, **request)


def _redacted(text: str, key: str) -> str:
    return text.replace(key, "[key]") if len(key) >= SHORTEST_SECRET else text


def read_reply(prompt: Prompt, body: str) -> Answer | str:
    """The answer in the body of a 200 response, or why there is none."""
    try:
        choice = json.loads(body)["choices"][0]
        message = choice["message"]
        if message.get("refusal") or choice.get("finish_reason") == "content_filter":
            return f"the model refused ({message.get('refusal')})"
        if choice.get("finish_reason") == "length":
            return "the reply was cut off; raise --max-tokens"
        text = message["content"]
        return prompt.parse(text) or f"the reply is not JSON of the right shape: {text[:100]!r}"
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return f"the server sent no chat completion: {body[:100]!r}"
