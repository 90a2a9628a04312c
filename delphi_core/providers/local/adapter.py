"""Starts the embedded server on first use, and decodes each reply under a grammar."""

import asyncio
import json
import os
import secrets
import sys
import tempfile
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from pathlib import Path
from subprocess import PIPE
from typing import Any

import aiohttp

from delphi_core.providers.contract import Fatal, Rejected, Reply, Request, Usage
from delphi_core.providers.local import SLOTS, grammar
from delphi_core.stats.support import Support

_KEY_VARIABLE = "DELPHI_LOCAL_SERVER_KEY"
_TEMPERATURE = 0.7


def _writable_range(support: Support) -> tuple[Decimal, Decimal]:
    lower = max(Decimal(repr(support.lower)), -grammar.LARGEST)
    upper = min(Decimal(repr(support.upper)), grammar.LARGEST)
    if upper - lower < 4 * grammar.STEP:
        raise Rejected("the embedded model writes sizes from 1e-12 to 1e15; use another unit")
    return lower.quantize(grammar.STEP, ROUND_CEILING), upper.quantize(grammar.STEP, ROUND_FLOOR)


def _shared(remembered: str, prompt: str) -> int:
    """The length of two prompts' common start, if it is worth taking over the slot for."""
    length = len(os.path.commonprefix([remembered, prompt]))  # noqa: RUF071  # texts, not paths
    return length if length > len(prompt) // 5 else 0


def _inert(text: str) -> str:
    """In a user's text, `<|im_end|>` and its like must not become control tokens."""
    return text.replace("<|", "< |")


class EmbeddedAdapter:
    def __init__(self, weights: Path, context: int) -> None:
        self._arguments = [str(weights), str(context), str(SLOTS), _KEY_VARIABLE]
        self._starting = asyncio.Lock()
        self._process: asyncio.subprocess.Process | None = None
        self._session: aiohttp.ClientSession | None = None
        # Free slots, longest idle first, each with the prompt that it last read.
        self._free_slots = dict.fromkeys(range(SLOTS), "")
        self._vacancy = asyncio.Semaphore(SLOTS)

    async def complete(self, request: Request) -> Reply:
        turns = {"system": request.system, "user": request.user}
        messages = [{"role": r, "content": _inert(t)} for r, t in turns.items()]
        prompt = (await self._post("/apply-template", messages=messages))["prompt"]
        async with self._vacancy:
            # A slot remembers its last prompt, so an expert who returns to it skips the rereading.
            slot = max(self._free_slots, key=lambda one: _shared(self._free_slots[one], prompt))
            del self._free_slots[slot]
            try:
                stages = await self._decode(request, prompt, slot)
            finally:
                self._free_slots[slot] = prompt
        return Reply(
            text="".join(stage["content"] for stage in stages),
            ending="complete" if stages[-1]["stop_type"] == "eos" else "truncated",
            usage=Usage(stages[0]["tokens_evaluated"], sum(s["tokens_predicted"] for s in stages)),
        )

    async def _decode(self, request: Request, prompt: str, slot: int) -> list[dict[str, Any]]:
        """Decode a quotation, the estimate, and then each end of the interval given that."""
        stages: list[dict[str, Any]] = []

        async def goes_on_with(rules: str, lead: str = "") -> bool:
            stage = await self._post(
                "/completion",
                prompt=prompt + "".join(stage["content"] for stage in stages) + lead,
                grammar=rules,
                id_slot=slot,
                n_predict=request.max_tokens,
                seed=request.seed,
                temperature=_TEMPERATURE,
            )
            stages.append(stage | {"content": lead + stage["content"]})
            return bool(stage["stop_type"] == "eos")

        if request.role == "reader":
            await goes_on_with(grammar.pairs(request.question_ids, request.evidence_ids))
            return stages
        if request.role == "mediator":
            await goes_on_with(grammar.string_lists(list(request.schema["properties"])))
            return stages
        (lower, upper), step = _writable_range(request.support), grammar.STEP
        lead, texts = '{"quotations": [],', map(_inert, request.evidence_texts)
        if starts := grammar.quotation_starts(zip(request.evidence_ids, texts, strict=True)):
            if not await goes_on_with(grammar.one_of(starts)):
                return stages
            lead = _inert(starts[stages[0]["content"]])
        rules = grammar.opening(request.evidence_ids, lower + step, upper - step)
        if await goes_on_with(rules, lead):
            so_far = "".join(stage["content"] for stage in stages).removesuffix(",") + "}"
            estimate = json.loads(so_far, parse_float=Decimal, parse_int=Decimal)["estimate"]
            # An end must differ from the estimate within one more digit than the model wrote.
            gap = max(Decimal(1).scaleb(estimate.as_tuple().exponent - 1), step)
            below, above = max(estimate - gap, lower), min(estimate + gap, upper)
            if await goes_on_with(grammar.field(' "low": ', lower, below, ",")):
                await goes_on_with(grammar.field(' "high": ', above, upper, "}"))
        return stages

    async def _post(self, route: str, **body: object) -> dict[str, Any]:
        async with self._starting:
            self._session = self._session or await self._start()
        try:
            async with self._session.post(route, json=body) as response:
                answer: dict[str, Any] = await response.json()
        except aiohttp.ClientError as error:
            raise Fatal(f"the embedded server stopped ({error})") from None
        if not response.ok:
            raise Rejected(f"the embedded server said: {answer['error']['message']}")
        return answer

    async def _start(self) -> aiohttp.ClientSession:
        if self._process:
            raise Fatal("the embedded server did not start")
        key = secrets.token_hex()
        with tempfile.TemporaryFile() as log:
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "delphi_core.providers.local.server"),
                *self._arguments,
                stdin=PIPE,
                stdout=PIPE,
                stderr=log,
                env={**os.environ, _KEY_VARIABLE: key, "OMP_WAIT_POLICY": "passive"},
                start_new_session=True,  # Ctrl-C is for the run, which then stops the server
            )
            assert self._process.stdout
            address = (await self._process.stdout.readline()).decode().strip()
            if not address:
                log.seek(0)
                lines = log.read().decode(errors="replace").splitlines() or ["no message"]
                cause = next((line for line in lines if "error" in line.lower()), lines[-1])
                raise Fatal(f"the embedded server did not start: {cause}")
        return aiohttp.ClientSession(
            address,
            headers={"Authorization": f"Bearer {key}"},
            timeout=aiohttp.ClientTimeout(total=None),
            connector=aiohttp.TCPConnector(force_close=True),
        )

    async def close(self) -> None:
        if self._session:
            await self._session.close()
        if self._process and self._process.stdin:
            self._process.stdin.close()
            await self._process.wait()
