"""The shorthands for model names, and the family that a model belongs to."""

import re

_CLAUDE = {":sonnet": "claude-sonnet-4-6", ":opus": "claude-opus-4-6", ":haiku": "claude-haiku-4-5-20251001"}

# A shorthand keeps its model for as long as that is served. Then it goes to the program's own alias, if there
# is one, or else to the model that took its place.
SHORTHANDS = {
    "claude": {
        **_CLAUDE,
        ":claude-haiku-4-5": "claude-haiku-4-5-20251001",
        ":claude-sonnet-4-5": "sonnet",
        ":claude-sonnet-4-6": "claude-sonnet-4-6",
        ":claude-opus-4": "opus",
        ":claude-opus-4-5": "claude-opus-4-5-20251101",
        ":claude-opus-4-6": "claude-opus-4-6",
    },
    "codex": {
        ":codex": "gpt-6.2-sol",
        ":codex-mini": "gpt-6-luna",
        ":gpt-5": "gpt-6.2-sol",
        ":mini": "gpt-6-luna",
    },
    "pi": {
        ":pi": ":gpt",
        ":default": ":gpt",
        ":gpt": ":sol",
        **{short: f"anthropic/{model}" for short, model in _CLAUDE.items()},
        ":sol": "openai-codex/gpt-5.6-sol",
        ":luna": "openai-codex/gpt-5.6-luna",
        ":mini": "openai-codex/gpt-5.6-terra",
        ":astra": "openai-codex/gpt-6-astra",
        ":gpt5.5": "openai-codex/gpt-6-sol",
        ":codex": "openai-codex/gpt-6.2-sol",
        ":codex-spark": "openai-codex/gpt-6-luna",
        ":gpt-5": "openai/gpt-5",
        ":gpt-4o": "openai/gpt-4o",
        ":o3": "openai/o3",
        ":api-codex": "openai/gpt-5.3-codex",
        ":api-codex-spark": "openai/gpt-6-luna",
        ":gemini-pro": "google/gemini-2.5-pro",
        ":gemini-flash": "google/gemini-2.5-flash",
        ":groq": "groq/openai/gpt-oss-120b",
        ":grok": "xai/grok-4.7",
    },
    "gemini": {":pro": "gemini-2.5-pro", ":flash": "gemini-2.5-flash"},
}

# A model's name says more than its provider's, which may only be a reseller.
_FAMILIES = (
    ("claude", r"claude|sonnet|opus|haiku|fable"),
    ("gpt", r"gpt|codex|\bo\d\b"),
    ("gemini", r"gemini|gemma"),
    ("llama", r"(?<!o)llama"),
    ("mistral", r"mistral|codestral|devstral"),
    *((name, name) for name in ("grok", "qwen", "deepseek", "kimi", "glm", "minimax")),
)


def family_named_in(model: str) -> str | None:
    name = model.rpartition("/")[2].lower()
    return next((family for family, pattern in _FAMILIES if re.search(pattern, name)), None)
