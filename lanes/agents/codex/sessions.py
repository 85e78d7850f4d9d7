"""Reads Codex's files on its conversations, which say more than its events do."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path

from msgspec import Raw, Struct, field

from lanes.agents import denials
from lanes.agents.codex.events import TokenUsage
from lanes.agents.jsonlines import decode, read_file
from lanes.agents.program import SessionLog, text_of
from lanes.agents.usage import Usage
from lanes.model.agents import Ending

# Its events leave these codes out. The other codes, such as bad_request, leave it to the message.
_ERRORS = {
    "context_window_exceeded": Ending.FAILED,
    "cyber_policy": Ending.FAILED,
    "bio_policy": Ending.FAILED,
    "misalignment_policy_violation": Ending.FAILED,
    "inference_hook_denied": Ending.FAILED,
    "invalid_prompt": Ending.FAILED,
    "session_budget_exceeded": Ending.CAPPED,
    "usage_limit_exceeded": Ending.LIMITED,
    "rate_limit_exceeded": Ending.LIMITED,
    "api_key_spend_limit_exceeded": Ending.UNUSABLE,
    "project_spend_limit_exceeded": Ending.UNUSABLE,
    "organization_spend_limit_exceeded": Ending.UNUSABLE,
    "unauthorized": Ending.UNUSABLE,
    "model_not_found": Ending.UNUSABLE,
    "server_overloaded": Ending.OVERLOADED,
    "policy_capacity_unavailable": Ending.OVERLOADED,
    "internal_server_error": Ending.OVERLOADED,
}


class _Error(Struct):
    message: str = ""
    codex_error_info: Raw = Raw(b"null")


class _Totals(Struct):
    total_token_usage: TokenUsage


class _Item(Struct):
    agent_thread_id: str | None = None


class _Payload(Struct):
    type: str = ""
    id: str | None = None
    thread_id: str | None = None
    cwd: str = ""
    thread_source: str = "user"
    model: str | None = None
    info: _Totals | None = None
    usage: TokenUsage | None = None  # of one reply
    thread_token_usage: TokenUsage | None = None
    item: _Item = field(default_factory=_Item)
    error: _Error | None = None
    output: Raw = Raw(b'""')
    last_agent_message: str | None = None


class _Entry(Struct):
    payload: _Payload


def read_session(home: Path, session_id: str) -> SessionLog | None:
    if not (path := next(_files(home, glob.escape(session_id)), None)):
        return None
    session_log, subagents = SessionLog(), set()
    for payload in _payloads(path):
        session_log.model = payload.model or session_log.model
        match payload:
            case _Payload(type="task_started"):
                session_log.denial = None
            case _Payload(type="token_count", info=_Totals() as totals):
                session_log.usage = totals.total_token_usage.usage()
            case _Payload(thread_token_usage=TokenUsage() as usage):  # This comes before a reply's tools run.
                session_log.usage = usage.usage()
            case _Payload(item=_Item(agent_thread_id=str(subagent))):
                subagents.add(subagent)
            case _Payload(type="function_call_output" | "custom_tool_call_output"):
                # A command that the sandbox stopped is left out of the events.
                output = text_of(payload.output)
                session_log.denial = session_log.denial or denials.denied_by_sandbox(output)
            case _Payload(type="task_complete"):
                session_log.response = payload.last_agent_message or ""
                if payload.error and (code := decode(payload.error.codex_error_info, str)) in _ERRORS:
                    session_log.causes[payload.error.message] = _ERRORS[code]
            case _:
                pass
    session_log.unreported = _used_by(home, subagents, seen={session_id})
    session_log.usage += session_log.unreported
    return session_log


def find_session(home: Path, directory: Path, since: float) -> str | None:
    for path in sorted(_files(home, "*"), reverse=True):
        if os.path.getmtime(path) >= since:
            first = next(_payloads(path), _Payload())
            if first.thread_source == "user" and Path(first.cwd).resolve() == directory.resolve():
                return first.id
    return None


def _used_by(home: Path, subagents: set[str], seen: set[str]) -> Usage:
    """Each has a file of its own, which may start with a copy of its parent's and name more subagents."""
    usage = Usage()
    while unread := subagents - seen:
        seen.add(thread_id := unread.pop())
        for path in _files(home, glob.escape(thread_id)):
            for payload in _payloads(path):
                if payload.usage and payload.thread_id == thread_id:
                    usage += payload.usage.usage()
                if payload.item.agent_thread_id:
                    subagents.add(payload.item.agent_thread_id)
    return usage


def _files(home: Path, pattern: str) -> Iterator[Path]:
    return home.glob(f"sessions/*/*/*/rollout-*-{pattern}.jsonl")


def _payloads(path: Path) -> Iterator[_Payload]:
    return (entry.payload for entry in read_file(path, _Entry))
