"""Everything that a run can be told, resolved into one object."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from lanes.model.agents import AgentSpec
from lanes.model.attempts import Check
from lanes.model.workers import MOST_LANES

SETTINGS_FILE = "lanes.toml"

Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(ge=1)]
LaneCount = Annotated[int, Meta(ge=1, le=MOST_LANES)]
Seconds = Annotated[float, Meta(gt=0, description="a duration")]
Dollars = Annotated[float, Meta(gt=0)]

HookName = Literal[
    "PRE_RUN", "START_RUN", "START_ITERATION", "END_ITERATION", "ON_LAND", "ON_PARK", "ON_STALE", "END_RUN"
]


class ForgeSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What is left out is found from the remote's address."""

    kind: Literal["github", "gitea", "forgejo"] | None = None
    url: str | None = None
    repository: str | None = None  # "OWNER/NAME"


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The keys of `[run]`, then the other tables. Paths are relative to the top of the checkout."""

    lanes: LaneCount | None = None  # None: 4, or the sum of the caps in `service`
    service: str = "claude"
    escalate: tuple[str, ...] = ()  # who gets a task that `service` could not do, in order, each as in a mix
    model: tuple[str, ...] = ()  # "MODEL", or "AGENT=MODEL" in a mix
    subagent_args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    prompt: str | None = None
    prompt_budget: Count = 40_000  # bytes an instruction file may hold; 0 is no limit

    file: str | None = None  # these nine choose the tasks, through `lanes.settings.selection`
    format: str | None = None
    map: dict[str, str] = {}
    independent: bool = False
    include_backlog: bool = False
    write_back: bool = False
    issues: str | None = None  # a label
    id: tuple[str, ...] = ()
    tag: tuple[str, ...] = ()

    check: tuple[Check, ...] = ()
    allow_red: bool = False
    check_jobs: Positive | None = None
    check_retries: Count = 1
    check_alone: bool = False
    known_failures: bool = False
    protect: tuple[str, ...] = ()
    max_file_mb: Positive = 50
    held_out_dir: str | None = None
    held_out_check: str | None = None
    judge: str | None = None  # agents in order of choice, as in `service`

    setup: tuple[str, ...] = ()
    setup_inputs: tuple[str, ...] = ()  # beside the usual manifests and lock files
    copy: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()  # ignored paths that stay warm, beside the usual caches

    sandbox: bool = False
    sandbox_allow: tuple[str, ...] = ()  # more paths to write
    sandbox_command: tuple[str, ...] = ()  # a wrapper, in place of bubblewrap
    check_network: bool = True

    target: str | None = None
    land: Literal["target", "branch", "pr"] = "target"
    check_every_commit: bool = False
    max_batch: Positive = 256
    queue_depth: Positive | None = None
    commit_message: str = "{title}"
    commit_body: str = "{response}"
    commit_hooks: bool = True
    commit_ticks: bool = False  # It implies `write_back`.

    base: str | None = None  # "REMOTE/BRANCH"
    push: bool = False
    remote_timeout: Seconds = 30
    max_open_prs: Positive = 10
    review_repairs: Count = 3
    wait_for_review: bool = False
    auto_merge: bool = False
    merge_method: Literal["merge", "squash", "rebase"] = "squash"

    repairs: Count = 2
    resamples: Count = 0
    conflicts: Count = 3
    keep_both: bool = True
    continue_sessions: bool = False
    live: bool = False

    timeout: Seconds = 1800
    idle_timeout: Seconds | None = None
    check_timeout: Seconds = 600
    setup_timeout: Seconds = 1800
    hook_timeout: Seconds = 300
    max_turns: Positive = 100
    max_attempt_cost: Dollars | None = None
    max_iterations: Positive | None = None
    max_cost: Dollars | None = None
    max_time: Seconds | None = None
    calls_per_hour: Positive | None = None
    stale_threshold: Count = 3
    max_log_mb: Positive = 32
    min_free_mb: Count = 200

    output_dir: str | None = None
    notify: tuple[str, ...] = ()  # addresses, which hold tokens
    ray: str | None = None
    ray_resources: tuple[str, ...] = ()  # "NAME=AMOUNT", for each lane
    ray_copy: bool = False
    ray_wait: Seconds = 300

    agents: dict[str, AgentSpec] = {}
    forge: ForgeSettings = ForgeSettings()
    hooks: dict[HookName, tuple[str, ...]] = {}
    regenerate: dict[str, str] = {}  # a path pattern: the command that rebuilds it after a conflict

    @property
    def uses_forge(self) -> bool:
        return self.land == "pr" or bool(self.issues) or self.forge != ForgeSettings()
