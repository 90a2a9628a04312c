"""Makes one call: reserves its cost, sends it, and journals the reply before anything uses it."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from dataclasses import asdict

from delphi_core.engine.budget import Purse
from delphi_core.engine.jobs import CallSettings, Job
from delphi_core.hashing import text_hash
from delphi_core.protocol.prompts import build_request, evidence_shown, templates_version
from delphi_core.protocol.replies import RULES, check_reply, storable
from delphi_core.protocol.steps import Turn
from delphi_core.protocol.transcript import LostCallRecord, ReplyRecord, Transcript
from delphi_core.providers.client import ModelClient, Stopped
from delphi_core.providers.contract import Fatal, ProviderError, Reply, Request
from delphi_core.providers.local import SLOTS
from delphi_core.providers.local.weights import prepare_weights
from delphi_core.providers.model import Model
from delphi_core.providers.prices import LOCAL_CONTEXT, call_cost, cost_ceiling
from delphi_core.providers.registry import hosted_endpoint, open_hosted
from delphi_core.providers.tokens import most_tokens
from delphi_core.store.group_commit import GroupCommit
from delphi_core.store.journal import Journal


class Caller:
    """Lives within one event loop."""

    def __init__(
        self, journal: Journal, settings: CallSettings, on_reply: Callable[[ReplyRecord], None]
    ) -> None:
        self.journal = journal
        self.settings = settings
        self.stopping = asyncio.Event()
        # Why no further call can succeed, once that is so.
        self.fatal: str | None = None
        self._on_reply = on_reply
        self._commits = GroupCommit(journal)
        # One model at two efforts has one rate limit.
        by_name = {model.name: model for model in settings.models}
        self._clients = {name: self._open(model) for name, model in by_name.items()}

    def _open(self, model: Model) -> ModelClient:
        concurrency = self.settings.concurrency
        if model.is_local:
            from delphi_core.providers.local.adapter import EmbeddedAdapter

            weights = prepare_weights(model.id, lambda _: None)
            endpoint = weights.sha256
            adapter = EmbeddedAdapter(weights.gguf, model.context or LOCAL_CONTEXT)
            client = ModelClient(adapter, min(concurrency, SLOTS), self.stopping)
        else:
            endpoint = hosted_endpoint(model)
            client = ModelClient(open_hosted(model), concurrency, self.stopping)
        # A worker on another machine has its own environment.
        if endpoint != (planned := self.settings.endpoints[model.name]):
            raise Fatal(f"{model} is at {endpoint} here, not at {planned}")
        return client

    async def close(self) -> None:
        for client in self._clients.values():
            await client.adapter.close()

    def stop(self, why: str) -> None:
        self.fatal = self.fatal or why
        self.stopping.set()

    async def ask(self, job: Job, transcript: Transcript, turn: Turn, purse: Purse) -> ReplyRecord:
        request = build_request(job.brief, transcript, turn, job.elicitation_id)
        started = time.monotonic()
        ceiling = cost_ceiling(request.model, most_tokens(request.texts), request.max_tokens)
        reserved, cost = ceiling or 0.0, None

        async def each_try(send: Callable[[], Awaitable[Reply]]) -> Reply:
            nonlocal started, cost
            await purse.reserve(reserved)
            spent = 0.0
            try:
                if self.stopping.is_set():
                    raise Stopped("the run stopped first")
                started, spent = time.monotonic(), reserved
                reply = await send()
                cost = call_cost(request.model, reply.usage)
                spent = reserved if cost is None else cost
                return reply
            except (ProviderError, asyncio.CancelledError) as error:
                if isinstance(error, Fatal):
                    # At once, before the next call in the queue takes this one's place.
                    self.stop(f"{request.model}: {error}")
                if not isinstance(error, ProviderError) or error.may_be_billed:
                    self._record_lost(job, request, str(error) or "abandoned", ceiling)
                else:
                    spent = 0.0
                raise
            finally:
                purse.settle(reserved, spent)

        try:
            reply = await self._clients[request.model.name].complete(request, each_try)
        except Fatal as error:
            self.stop(f"{request.model}: {error}")
            raise
        checked = check_reply(request, reply, evidence_shown(job.brief, turn))
        texts = [json.dumps(request.schema), *request.texts]
        record = ReplyRecord(
            elicitation_id=job.elicitation_id,
            round=turn.round,
            seat=turn.seat,
            attempt=turn.attempt,
            trial=transcript.trial,
            persona=job.brief.panel.seat(turn.seat).persona.role if turn.role == "expert" else None,
            model=request.model.name,
            served_model=reply.served_model,
            request=self._request_fields(request, texts),
            text=storable(reply.text),
            status=checked.status,
            problem=checked.problem,
            ending=reply.ending,
            rules=RULES,
            cost_usd=cost,
            charged_usd=ceiling if cost is None else cost,
            seconds=time.monotonic() - started,
            run_id=self.settings.run_id,
            **checked.fields,
            **(asdict(reply.usage) if reply.usage else {}),
        )

        def write() -> None:
            self.journal.store_texts(texts)
            self.journal.append(record)

        await self._commits.store(write, lambda: self._on_reply(record))
        return record

    def _request_fields(self, request: Request, texts: list[str]) -> dict[str, object]:
        schema, system, *user = map(text_hash, texts)
        return {
            "endpoint": self.settings.endpoints[request.model.name],
            "max_tokens": request.max_tokens,
            "templates": templates_version(),
            "schema": schema,
            "system": system,
            "user": user,
        } | ({"effort": request.model.effort} if request.model.effort else {})

    def _record_lost(self, job: Job, request: Request, problem: str, ceiling: float | None) -> None:
        self.journal.append(
            LostCallRecord(
                elicitation_id=job.elicitation_id,
                model=request.model.name,
                problem=problem,
                charged_usd=ceiling,
                run_id=self.settings.run_id,
            )
        )
