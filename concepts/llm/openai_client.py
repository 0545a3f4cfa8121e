"""The SDK's client for a server, holding only the credentials that are meant for that server."""

import os
import re
from dataclasses import dataclass
from typing import Any

from owod_common.errors import UserError

OPENAI_URL = "https://api.openai.com/v1"
_OPENAI = re.compile(r"https://([a-z]+\.)?api\.openai\.com(:443)?(/.*)?", re.IGNORECASE)
TRANSPORT_RETRIES = 4


@dataclass(frozen=True)
class Server:
    url: str  # empty for OpenAI's own address
    key_variable: str | None
    timeout: float

    @property
    def is_openai(self) -> bool:
        return bool(_OPENAI.fullmatch(self.url or OPENAI_URL))

    def client(self) -> Any:
        import openai

        key = self._key()
        # The SDK turns OPENAI_* variables into headers, for any address, as a client is made.
        private = [name for name in os.environ if name.startswith("OPENAI_") and not self.is_openai]
        hidden = {name: os.environ.pop(name) for name in private}
        try:
            return openai.OpenAI(
                api_key=key,
                base_url=self.url or OPENAI_URL,
                timeout=self.timeout,
                max_retries=TRANSPORT_RETRIES,
            )
        finally:
            os.environ.update(hidden)

    def _key(self) -> str:
        if not self.key_variable and not self.is_openai:
            return "no-key-needed"
        if key := os.environ.get(self.key_variable or "OPENAI_API_KEY", "").strip():
            return key
        if self.key_variable:  # not repeated here, since it may be the key itself
            raise UserError("--api-key-env must be the name of an environment variable that is set")
        raise UserError("set OPENAI_API_KEY, or give --base-url for a server of your own")
