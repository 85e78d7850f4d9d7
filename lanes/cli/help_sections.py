"""Sorts the flags of `lanes run`, `doctor` and `plan` into the sections of their help."""

import click

_SECTIONS = {
    "Common options": """--lanes --service --model --check --setup --sandbox --max-cost --max-time
        --write-back --detach --dry-run --quick --json --help""",
    "Predicting": "--check-time --capacity --estimate --infer --write",
    "Choosing tasks": "--id --tag --task-set --issues --include-backlog --independent --format --map",
    "Agents": "--escalate --subagent-args --prompt --prompt-file --prompt-budget --continue --live",
    "Checks and other gates": """--check-jobs --check-retries --check-alone --check-every-commit --allow-red
        --known-failures --protect --max-file-mb --commit-hooks --held-out-dir --held-out-check --judge""",
    "After a failure": "--repairs --resamples --conflicts --keep-both",
    "Limits on an attempt": """--timeout --idle-timeout --max-turns --max-attempt-cost --check-timeout
        --setup-timeout --hook-timeout --max-log-mb""",
    "Limits on the run": "--max-iterations --calls-per-hour --stale-threshold --no-stale-check --min-free-mb",
    "Preparing a lane": "--env --copy --keep --setup-inputs",
    "The sandbox": "--sandbox-allow --sandbox-command --check-network",
    "Landing": "--target --land --max-batch --queue-depth --commit-message --commit-body --commit-ticks",
    "Remotes and pull requests": """--base --push --max-open-prs --review-repairs --wait-for-review
        --auto-merge --merge-method --remote-timeout""",
    "Notifications and records": "--notify --output-dir",
    "One prompt over many items": """--items --items-file --no-header --chunk-size --start --end --kind
        --file-format --strict""",
    "A Ray cluster": "--ray --ray-resources --ray-copy --ray-wait",
    "Flags from YYLO": "--kanban --kanban-filter -i",
}


class SectionedCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows = {
            name: row
            for parameter in self.get_params(ctx)
            if (row := parameter.get_help_record(ctx))
            for name in parameter.opts
        }
        for title, names in _SECTIONS.items():
            if section := [rows[name] for name in names.split() if name in rows]:
                with formatter.section(title):
                    formatter.write_dl(section)
