"""The flags that choose an LLM, shared by every command that asks one."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from owod_common.errors import UserError

if TYPE_CHECKING:
    from concepts.llm.oracle import Oracle


@dataclass(frozen=True)
class LlmOptions:
    backend: Annotated[Literal["local-llama", "openai"], Option(help="Where the LLM runs.")] = (
        "local-llama"
    )
    model: Annotated[str | None, Option(help="The LLM's name, or a local folder.")] = None
    revision: Annotated[str | None, Option(help="local-llama: a branch or commit.")] = None
    llm_device: Annotated[str, Option(help="local-llama: auto, cpu, cuda or mps.")] = "auto"
    base_url: Annotated[str | None, Option(help="openai: a compatible server's address.")] = None
    api_key_env: Annotated[
        str | None, Option(help="openai: the variable that holds that server's key.")
    ] = None
    concurrency: Annotated[int, Option(min=1, max=256, help="openai: requests at once.")] = 8
    timeout: Annotated[float, Option(min=0, help="openai: seconds per request.")] = 120
    temperature: Annotated[float | None, Option(help="openai: sent only if set.")] = None
    max_tokens: Annotated[int | None, Option(help="openai: sent only if set.")] = None
    cache: Annotated[Path | None, Option(help="The folder of cached answers.")] = None
    prompts: Annotated[Path | None, Option(help="A folder with your own prompt files.")] = None

    def oracle(self, kind: "type[Oracle] | None" = None) -> "Oracle":
        from concepts.llm import local, openai_api
        from concepts.llm.backend import Backend
        from concepts.llm.cache import AnswerCache
        from concepts.llm.openai_client import Server
        from concepts.llm.oracle import Oracle

        cache = AnswerCache(self.cache)
        backend: Backend
        if self.backend == "openai":
            url = (self.base_url or os.environ.get("OPENAI_BASE_URL", "")).strip()
            backend = openai_api.OpenAIBackend(
                self.model or openai_api.DEFAULT_MODEL,
                Server(url, self.api_key_env, self.timeout),
                concurrency=self.concurrency,
                decoding={"temperature": self.temperature, "max_tokens": self.max_tokens},
            )
        elif self.base_url or self.api_key_env:
            raise UserError("--base-url and --api-key-env go with --backend openai")
        else:
            model = self.model or local.DEFAULT_MODEL
            backend = local.LocalBackend(model, self.revision, self.llm_device, cache)
        return (kind or Oracle)(backend, cache, self.prompts)
