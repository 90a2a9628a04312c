"""`openai:` models, through the Responses API."""

from openai.types.responses import Response

from delphi_core.hashing import text_hash
from delphi_core.providers.contract import Ending, Reply, Request
from delphi_core.providers.openai_client import OpenAIClient, inclusive_usage

_INCOMPLETE: dict[str, Ending] = {"max_output_tokens": "truncated", "content_filter": "refused"}


class ResponsesAdapter(OpenAIClient):
    async def send(self, request: Request) -> Reply:
        shared_prefix = request.system + request.blocks[0].text
        response = await self.client.responses.create(
            model=request.model.id,
            instructions=request.system,
            input=request.user,
            text={
                "format": {
                    "type": "json_schema",
                    "name": request.role,
                    "schema": request.schema,
                    "strict": True,
                }
            },
            max_output_tokens=request.max_tokens,
            prompt_cache_key=text_hash(shared_prefix)[:32],
            store=False,
        )
        return _reply(response)


def _reply(response: Response) -> Reply:
    parts = [part for item in response.output if item.type == "message" for part in item.content]
    refusals = [part.refusal for part in parts if part.type == "refusal"]
    ending: Ending = "complete"
    detail = ""
    if refusals:
        ending, detail = "refused", " ".join(refusals)
    elif response.status != "completed":
        detail = str(getattr(response.incomplete_details, "reason", None) or response.status)
        ending = _INCOMPLETE.get(detail, "aborted")
    used = response.usage
    return Reply(
        text="".join(part.text for part in parts if part.type == "output_text"),
        ending=ending,
        usage=inclusive_usage(used.input_tokens, used.output_tokens, used.input_tokens_details)
        if used
        else None,
        detail=detail,
        served_model=response.model,
    )
