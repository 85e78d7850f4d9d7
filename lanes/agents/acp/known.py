"""The agents that speak the protocol and need no table. Each command starts what the user has installed."""

from typing import NamedTuple

PROVIDER_KEYS = {
    "anthropic": ("ANTHROPIC_API_KEY",),
    "google": ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
    **{
        name: (f"{name.upper()}_API_KEY",)
        for name in ("openai", "openrouter", "xai", "groq", "mistral", "deepseek", "cerebras")
    },
}


class Known(NamedTuple):
    command: str
    package: str | None = None  # on npm
    folders: tuple[str, ...] = ()  # Its login, settings and conversations, from the home folder.
    secrets: tuple[str, ...] = ()  # Patterns for the variables of its own login.
    any_provider: bool = False  # It also takes PROVIDER_KEYS.

    @property
    def argv(self) -> tuple[str, ...]:
        return tuple(self.command.split())


def _xdg(name: str) -> tuple[str, ...]:
    return tuple(f"{base}/{name}" for base in (".local/share", ".local/state", ".cache", ".config"))


KNOWN = {
    # These four have their own adapters, which know their state. They come here with `protocol = "acp"`.
    "claude": Known("claude-agent-acp", "@agentclientprotocol/claude-agent-acp"),
    "codex": Known("codex-acp", "@agentclientprotocol/codex-acp"),
    "pi": Known("pi-acp", "pi-acp", (".pi/pi-acp",)),
    "gemini": Known("gemini --acp", "@google/gemini-cli"),
    "opencode": Known("opencode acp", "opencode-ai", _xdg("opencode"), ("OPENCODE_*",), any_provider=True),
    "cursor": Known("cursor-agent acp", None, (".cursor", ".config/cursor"), ("CURSOR_*",)),
    "copilot": Known("copilot --acp", "@github/copilot", (".copilot", ".cache/copilot"), ("COPILOT_*",)),
    "qwen": Known(
        "qwen --acp", "@qwen-code/qwen-code", (".qwen",), ("QWEN_*", "DASHSCOPE_*"), any_provider=True
    ),
    "amp": Known("amp-acp", "amp-acp", _xdg("amp"), ("AMP_*",)),
    "auggie": Known("auggie --acp", "@augmentcode/auggie", (".augment",), ("AUGMENT_*",)),
    "autohand": Known("autohand-acp", "@autohandai/autohand-acp"),
    "cline": Known("cline --acp", "cline", (".cline",), ("CLINE_*",), any_provider=True),
    "codebuddy": Known("codebuddy --acp", "@tencent-ai/codebuddy-code", (".codebuddy",), ("CODEBUDDY_*",)),
    "codewhale": Known("codewhale serve --acp"),
    "cortex-code": Known("cortex acp serve"),
    "corust": Known("corust-agent-acp"),
    "crow": Known("crow-cli acp"),
    "deepagents": Known("deepagents-acp", "deepagents-acp"),
    "devin": Known("devin acp"),
    "dimcode": Known("dim acp", "dimcode"),
    "dirac": Known("dirac --acp", "dirac-cli"),
    "droid": Known("droid exec --output-format acp-daemon", "droid", (".factory",), ("FACTORY_*",)),
    "fast-agent": Known("fast-agent-acp -x"),
    "glm": Known("glm-acp-agent", "glm-acp-agent"),
    "goose": Known("goose acp", None, _xdg("goose"), ("GOOSE_*",), any_provider=True),
    "grok": Known("grok agent stdio", "@xai-official/grok", (".grok",), ("XAI_*", "GROK_*")),
    "hermes": Known("hermes acp", None, (".hermes",), any_provider=True),
    "junie": Known("junie --acp=true", None, (".junie",), ("JUNIE_*",)),
    "kilo": Known("kilo acp", "@kilocode/cli", _xdg("kilo"), ("KILO_*",), any_provider=True),
    "kimi": Known("kimi acp", None, (".kimi", ".kimi-code"), ("KIMI_*", "MOONSHOT_*")),
    "kiro": Known("kiro-cli acp", None, (".kiro", ".local/share/kiro-cli"), ("KIRO_*",)),
    "minimax": Known("mcode acp", "@minimax-ai/code"),
    "minion-code": Known("minion-code acp"),
    "poolside": Known("pool acp"),
    "qoder": Known("qodercli --acp", "@qoder-ai/qodercli", (".qoder",), ("QODER_*",)),
    "stakpak": Known("stakpak acp", None, (".stakpak",), ("STAKPAK_*",)),
    "trae": Known("traecli acp serve"),
    "vibe": Known("vibe-acp", None, (".vibe",), ("MISTRAL_API_KEY",)),
}

# These send an error as if their model had said it, in one fragment that starts like this.
SPOKEN_ERRORS = {
    "copilot": r"Error: |Info: Request failed",
    "cursor": r"\n\n(Error: |(Please sign in|Upgrade your plan|Add a payment method) to continue$)",
    "goose": r"Ran into this error: ",
}
