"""`chat:`, `chat@NAME:` and `azure:` models, through Chat Completions."""

from typing import Any

from delphi_core.providers.contract import Ending, Reply, Request
from delphi_core.providers.http_adapter import Json
from delphi_core.providers.model_traits import is_openai_reasoner
from delphi_core.providers.openai_client import (
    CACHE_FIELDS,
    MARKS_ONLY,
    OpenAIAdapter,
    marked_parts,
)

_ENDINGS: dict[str, Ending] = {
    "stop": "complete",
    "eos": "complete",
    "length": "truncated",
    "model_length": "truncated",
    "content_filter": "refused",
}


class ChatAdapter(OpenAIAdapter):
    route = "/chat/completions"

    def _cap_fields(self, request: Request) -> tuple[str, str]:
        """The likelier first. OpenAI's reasoners need the newer, which Ollama silently ignores."""
        older, newer = "max_tokens", "max_completion_tokens"
        is_openai = self.provider.client == "azure" or is_openai_reasoner(request.model)
        return (newer, older) if is_openai else (older, newer)

    def doubtful_fields(self, request: Request) -> set[str]:
        return {*super().doubtful_fields(request), self._cap_fields(request)[0]}

    def body(self, request: Request, fields: set[str]) -> Json:
        likelier, other = self._cap_fields(request)
        options: dict[str, Any] = {likelier if likelier in fields else other: request.max_tokens}
        content: str | list[Any] = request.user
        if CACHE_FIELDS in fields:
            content, options = marked_parts(request, "text"), options | MARKS_ONLY
        if request.model.effort:
            options["reasoning_effort"] = request.model.effort
        shape = {"name": request.role, "schema": request.schema, "strict": True}
        return {
            "model": request.model.id,
            "messages": [
                {"role": "system", "content": request.system},
                {"role": "user", "content": content},
            ],
            "response_format": {"type": "json_schema", "json_schema": shape},
            **options,
        }

    def error_in(self, body: Json) -> object:
        choice = (body.get("choices") or [{}])[0]
        has_failed = choice.get("finish_reason") == "error"
        return body.get("error") or choice.get("error") or (has_failed and "the response failed")

    def read(self, body: Json) -> Reply:
        choice = body["choices"][0]
        # Gemini's filter sends no message, and its own reason after a colon.
        message, reason = choice.get("message") or {}, str(choice.get("finish_reason"))
        text, refusal = message.get("content") or "", message.get("refusal")
        if isinstance(text, list):
            text = "".join(chunk["text"] for chunk in text if chunk["type"] == "text")
        ending = "refused" if refusal else _ENDINGS.get(reason.partition(":")[0], "aborted")
        return Reply(str(text), ending, detail=str(refusal or reason))
