"""`chat:` models, on any server that speaks Chat Completions."""

from openai.types.chat import ChatCompletion

from delphi_core.providers.contract import Ending, Reply, Request
from delphi_core.providers.openai_client import OpenAIClient, inclusive_usage

_ENDINGS: dict[str, Ending] = {
    "stop": "complete",
    "length": "truncated",
    "content_filter": "refused",
}


class ChatAdapter(OpenAIClient):
    async def send(self, request: Request) -> Reply:
        completion = await self.client.chat.completions.create(
            model=request.model.id,
            messages=[
                {"role": "system", "content": request.system},
                {"role": "user", "content": request.user},
            ],
            response_format={
                "type": "json_schema",
                "json_schema": {"name": request.role, "schema": request.schema, "strict": True},
            },
            max_completion_tokens=request.max_tokens,
        )
        return _reply(completion)


def _reply(completion: ChatCompletion) -> Reply:
    choice, used = completion.choices[0], completion.usage
    refusal = choice.message.refusal
    return Reply(
        text=str(choice.message.content or ""),
        ending="refused" if refusal else _ENDINGS.get(choice.finish_reason, "aborted"),
        usage=inclusive_usage(
            used.prompt_tokens, used.completion_tokens, used.prompt_tokens_details
        )
        if used
        else None,
        detail=refusal or str(choice.finish_reason),
        served_model=completion.model,
    )
