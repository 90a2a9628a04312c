"""`openai:` models, through the Responses API."""

from typing import Any

from delphi_core.hashing import text_hash
from delphi_core.providers.contract import Ending, Reply, Request
from delphi_core.providers.http_adapter import Json
from delphi_core.providers.openai_client import (
    CACHE_FIELDS,
    MARKS_ONLY,
    OpenAIAdapter,
    marked_parts,
)

_INCOMPLETE: dict[str, Ending] = {"max_output_tokens": "truncated", "content_filter": "refused"}


class ResponsesAdapter(OpenAIAdapter):
    route = "/responses"

    def body(self, request: Request, fields: set[str]) -> Json:
        options: dict[str, Any] = {"input": request.user}
        if CACHE_FIELDS in fields:
            parts = marked_parts(request, "input_text")
            options = {"input": [{"role": "user", "content": parts}], **MARKS_ONLY}
        if request.model.effort:
            options["reasoning"] = {"effort": request.model.effort}
        shape = {"name": request.role, "schema": request.schema, "strict": True}
        return {
            "model": request.model.id,
            "instructions": request.system,
            "text": {"format": {"type": "json_schema", **shape}},
            "max_output_tokens": request.max_tokens,
            "prompt_cache_key": text_hash(request.system + request.blocks[0].text)[:32],
            "store": False,
            **options,
        }

    def error_in(self, body: Json) -> object:
        return body.get("error") or (body.get("status") == "failed" and "the response failed")

    def read(self, body: Json) -> Reply:
        messages = [item for item in body["output"] if item["type"] == "message"]
        finals = [message for message in messages if message.get("phase") == "final_answer"]
        # Whatever comes before the last answer, or is marked as commentary, is a draft.
        answers = finals or [message for message in messages if not message.get("phase")]
        parts = answers[-1]["content"] if answers else []
        text = "".join(part["text"] for part in parts if part["type"] == "output_text")
        said = [part for message in messages for part in message["content"]]
        if refusals := [part["refusal"] for part in (parts or said) if part["type"] == "refusal"]:
            return Reply(text, "refused", detail=" ".join(refusals))
        if body.get("status") == "completed":
            return Reply(text, "complete")
        detail = str((body.get("incomplete_details") or {}).get("reason") or body.get("status"))
        return Reply(text, _INCOMPLETE.get(detail, "aborted"), detail=detail)
