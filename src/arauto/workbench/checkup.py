"""Sends the probes to a receiver, and judges and times its answers."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from typing import Literal

import httpx

from arauto.clock import SECOND
from arauto.contracts import Request
from arauto.guide.example import split_headers
from arauto.workbench import targets
from arauto.workbench.probes import Probe

_KEPT_BYTES = 200


@dataclass(frozen=True)
class Answer:
    status: int | None
    duration_ms: int
    text: str


@dataclass(frozen=True)
class Result:
    """`duration_ms` is the slowest answer's. A probe is `skipped` when no valid event was accepted."""

    name: str
    outcome: Literal["pass", "fail", "skipped"]
    statuses: tuple[int | None, ...] = ()
    duration_ms: int = 0
    problem: str = ""


@dataclass(frozen=True)
class Checkup:
    """`timeout` is in milliseconds. `headers` are the endpoint's own."""

    client: httpx.AsyncClient
    url: str
    timeout: int
    headers: dict[str, str]

    async def run(self, probes: Iterable[Probe]) -> AsyncIterator[Result]:
        """A receiver that refuses everything would pass each forgery, so the first probe gates the rest."""
        valid, *others = probes
        first = await self._try(valid)
        yield first
        for probe in others:
            yield await self._try(probe) if first.outcome == "pass" else Result(probe.name, "skipped")

    async def _try(self, probe: Probe) -> Result:
        answers = await asyncio.gather(*map(self._send, probe.requests()))
        problem = next(filter(None, (_problem(probe, answer) for answer in answers)), "")
        statuses = tuple(answer.status for answer in answers)
        slowest = max(answer.duration_ms for answer in answers)
        return Result(probe.name, "fail" if problem else "pass", statuses, slowest, problem)

    async def _send(self, request: Request) -> Answer:
        headers, started, status = self.headers | split_headers(request), time.monotonic(), None
        try:
            async with asyncio.timeout(self.timeout / SECOND):
                response, content = await targets.post(
                    self.client, self.url, headers, request.body, _KEPT_BYTES
                )
            status, text = (
                response.status_code,
                response.headers.get("location") or content.decode(errors="replace"),
            )
        except TimeoutError:
            text = f"No answer within {self.timeout / SECOND:g} s. Answer first, and do the work afterwards."
        except httpx.HTTPError as error:
            text = f"No answer: {str(error).rstrip('.') or type(error).__name__}."
        return Answer(status, round((time.monotonic() - started) * SECOND), " ".join(text.split()))


def _problem(probe: Probe, answer: Answer) -> str:
    if answer.status is None:
        return answer.text
    family = answer.status // 100
    if family == (2 if probe.accept else 4):
        return ""
    if family == 3:
        return f"It redirects to {answer.text or 'another URL'}, and redirects are not followed."
    said = f" ({answer.text})" if answer.text else ""
    if probe.accept:
        return f"It was refused{said}. {probe.advice}"
    if family == 2:
        return f"It was accepted, and must not be. {probe.advice}"
    return f"The receiver failed{said} where it should answer 401. {probe.advice}"
