"""Lists what the package declares: its commands, its events and its public Python names."""

import enum
import inspect
import typing

import click
import msgspec

import lanes
from lanes.cli.main import cli
from lanes.model import events
from lanes.report.follow import read_events


def commands(command=cli, name="lanes", parent=None):
    yield f"command {name}"
    # click caches the help option that it first makes, and `-h` is inherited from the parent.
    context = click.Context(command, parent, **command.context_settings)
    arguments = [param for param in command.params if isinstance(param, click.Argument)]
    for param in command.get_params(context):
        if param in arguments:
            words = [f"argument {arguments.index(param) + 1}"]
        else:
            words = [word if param.is_flag else f"{word} VALUE" for word in param.opts + param.secondary_opts]
        traits = [f"takes {choice}" for choice in getattr(param.type, "choices", ())]
        traits += ["repeats"] * (param.multiple or param.nargs == -1) + ["is optional"] * (not param.required)
        for word in words:
            yield from (f"command {name} {word} {trait}".rstrip() for trait in ("", *traits))
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from commands(command.get_command(context, child), f"{name} {child}", context)


def event_types():
    for kind in typing.get_args(lanes.Event):
        for field in msgspec.structs.fields(kind):
            yield f"event {kind.__struct_config__.tag} {field.encode_name}"
    for reason in lanes.StopReason:
        yield f"exit {reason.exit_code} when a run stops as {reason}"


def python_names():
    for name in lanes.__all__:
        yield from _describe(f"lanes.{name}", getattr(lanes, name))
    for name, value in vars(events).items():
        # What it imports from other packages is no promise.
        own = name == "Event" or getattr(value, "__module__", "lanes").startswith("lanes")
        if own and not name.startswith("_"):
            yield from _describe(f"lanes.model.events.{name}", value)
    yield from _describe("lanes.report.follow.read_events", read_events)
    yield from _parts("lanes.Task", lanes.Task)
    yield from _parts("lanes.Attempt", lanes.Attempt)


def _describe(name, value):
    yield f"python {name}"
    if isinstance(value, int):
        yield f"python {name} = {value}"
    elif inspect.isfunction(value):
        yield from _parameters(name, value)
    elif isinstance(value, enum.EnumType):
        yield from (f"python {name}.{member.name} = {member.value}" for member in value)
    elif inspect.isclass(value):
        inherited = dir(Exception) if issubclass(value, Exception) else ()
        for member in dir(value):
            if not member.startswith("_") and member not in inherited:
                yield from _describe(f"{name}.{member}", getattr(value, member))


def _parameters(name, function):
    for place, param in enumerate(inspect.signature(function).parameters.values()):
        if param.kind is param.VAR_KEYWORD:
            yield f"python {name}(**)"
        elif param.name != "self":
            yield f"python {name}({param.name})"
            if param.kind is param.POSITIONAL_OR_KEYWORD:
                yield f"python {name}({param.name}) is at {place}"
            if param.default is not param.empty:
                yield f"python {name}({param.name}) is optional"


def _parts(name, kind):
    """The structs and enums inside a struct go by the way to them, since their own names are not public."""
    for field in msgspec.structs.fields(kind):
        for inner in (field.type, *typing.get_args(field.type)):
            if inspect.isclass(inner) and issubclass(inner, msgspec.Struct | enum.Enum):
                yield from _describe(f"{name}.{field.name}", inner)
                if issubclass(inner, msgspec.Struct):
                    yield from _parts(f"{name}.{field.name}", inner)
