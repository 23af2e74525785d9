"""Makes a language model's calls side by side, cached on disk and within a budget."""

import hashlib
import json
import threading
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ensemble.common import progress
from ensemble.common.errors import EnsembleError, counted, warn
from ensemble.core.text_tagger import Found
from ensemble.storage.files import write_bytes
from taggers.consent import cache_folder
from taggers.llm.server import Reply, Server
from taggers.llm.settings import LlmSettings

_COUNTS = ("calls", "cached", "failed", "prompt_tokens", "completion_tokens")
_RECENT_CALLS = 50
_MIN_FAILURES = 3
"""Fewer refusals say something of those texts, and nothing of the model."""
_FAILURES_TO_GIVE_UP = 16
_RERUN = "The answers so far are cached, unless `cache` is off."


class Calls:
    """Many threads may share one, and so share its `concurrency` and its `budget`."""

    def __init__(self, settings: LlmSettings) -> None:
        self._settings, self._server = settings, Server(settings)
        self._pool = ThreadPoolExecutor(settings.concurrency, "llm")
        self._cache = cache_folder("llm") if settings.cache else None
        self._cache_fault = ""
        self._lock = threading.Lock()
        self._usage = Counter(dict.fromkeys(_COUNTS, 0))
        self._recent_failures: deque[bool] = deque(maxlen=_RECENT_CALLS)

    @property
    def usage(self) -> dict[str, int]:
        with self._lock:
            return dict(self._usage)

    def ask(
        self,
        texts: Sequence[str],
        request: Callable[[str], dict[str, Any]],
        read: Callable[[str, str], Found],
    ) -> list[Found]:
        """Returns what `read` makes of each text and its answer, or None where the call failed."""
        pending = [self._pool.submit(self._reply, request(text)) for text in texts]
        found: list[Found] = []
        faults: Counter[str] = Counter()
        is_served = False
        try:
            for text, future in progress.tracked("asking", list(zip(texts, pending, strict=True))):
                reply = future.result()
                found.append(None if reply.fault else read(text, reply.content))
                is_served |= reply.is_served
                if found[-1] is None:
                    faults[reply.fault or "not an answer"] += 1
                    if faults.total() >= max(_FAILURES_TO_GIVE_UP, 0.9 * len(found)):
                        break
        finally:
            for future in pending:
                future.cancel()
            self._report(found)
        if faults:
            self._judge(faults, len(found), len(found) < len(texts), is_served)
        return found

    def _report(self, found: Sequence[Found]) -> None:
        with self._lock:
            self._usage["failed"] += sum(spans is None for spans in found)
            self._recent_failures.extend(spans is None for spans in found)
            usage, cache_fault, self._cache_fault = dict(self._usage), self._cache_fault, ""
        if cache_fault:
            warn(f"{self._cache}: answers could not be cached ({cache_fault})")
        progress.note(
            f"{self._settings.model} so far: {counted(usage['calls'], 'call')}, "
            f"{usage['prompt_tokens']:,} prompt and {usage['completion_tokens']:,} completion "
            f"tokens; {counted(usage['cached'], 'answer')} from the cache"
        )

    def _judge(self, faults: Counter[str], asked: int, gave_up: bool, is_served: bool) -> None:
        """Raises an error if most calls fail, here and of late. Otherwise it warns."""
        causes = "; ".join(f"{fault}: {count:,}" for fault, count in faults.most_common())
        failed = f"{faults.total():,} of {counted(asked, 'call')} to {self._settings.base_url}"
        with self._lock:
            lately, recent = sum(self._recent_failures), len(self._recent_failures)
        is_most = 2 * faults.total() > asked and 2 * lately > recent
        if gave_up or (is_most and (lately >= _MIN_FAILURES or not is_served)):
            raise EnsembleError(
                f"{failed} failed ({causes})",
                f"Check the server, or change `timeout`, `max_tokens` or `window`. {_RERUN}",
            )
        warn(f"{self._settings.model} abstains where {failed} failed ({causes})")

    def _reply(self, request: dict[str, Any]) -> Reply:
        file = self._cache_file(request)
        if file and (reply := _cached(file)):
            with self._lock:
                self._usage["cached"] += 1
            return reply
        usage, budget = self.usage, self._settings.budget
        if budget and (spent := usage["prompt_tokens"] + usage["completion_tokens"]) >= budget:
            raise EnsembleError(
                f"{self._settings.model} has used {spent:,} tokens, and its budget is {budget:,}",
                f"Run it again to spend as much more, or raise `budget`. {_RERUN}",
            )
        reply = self._server.complete(request)
        with self._lock:
            self._usage.update(
                calls=1,
                prompt_tokens=reply.prompt_tokens,
                completion_tokens=reply.completion_tokens,
            )
        if file and reply.is_served:  # A refusal was paid for too.
            self._store(file, reply)
        return reply

    def _cache_file(self, request: dict[str, Any]) -> Path | None:
        own = self._settings
        asked = [own.base_url, own.model, own.max_tokens, own.extra_body, request]
        name = hashlib.sha256(json.dumps(asked, sort_keys=True, default=str).encode()).hexdigest()
        return self._cache and self._cache / name[:2] / f"{name[2:]}.json"

    def _store(self, file: Path, reply: Reply) -> None:
        try:
            file.parents[1].mkdir(0o700, parents=True, exist_ok=True)  # Answers quote the text.
            write_bytes(file, json.dumps({"content": reply.content, "fault": reply.fault}).encode())
        except OSError as error:
            self._cache_fault = error.strerror or "an error"


def _cached(file: Path) -> Reply | None:
    """A damaged entry is as good as none."""
    try:
        stored = json.loads(file.read_bytes())
    except (OSError, ValueError):
        return None
    match stored:
        case {"content": str(content), "fault": str(fault)}:
            return Reply(content, fault)
    return None
