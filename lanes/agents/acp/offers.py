"""The models and modes that an ACP session offers."""

from acp import schema
from acp.utils import validate_model_from_dict
from msgspec import Struct, ValidationError, convert

from lanes.agents.acp.link import Message

_READ_ONLY_MODES = ("read-only", "ask")


class _Model(Struct, rename="camel"):
    model_id: str
    name: str = ""


class _Models(Struct, rename="camel"):
    current_model_id: str | None = None
    available_models: list[_Model] = []


class Models(Struct, frozen=True):
    current: str | None
    names: dict[str, str]  # by ID
    option: str | None  # The ID of the session's option. Without one, `session/set_model` chooses.

    def find(self, wanted: str) -> str | None:
        """The ID of the one model that goes by that name, or has that ID after its provider's."""
        if wanted in self.names:
            return wanted
        found = [
            each
            for each, name in self.names.items()
            if wanted.lower() == name.lower() or each.endswith(f"/{wanted}")
        ]
        return found[0] if len(found) == 1 else None


def models_of(session: Message) -> Models | None:
    for option in validate_model_from_dict(session, schema.LoadSessionResponse).config_options or ():
        if isinstance(option, schema.SessionConfigOptionSelect) and "model" in (option.category, option.id):
            names = {
                choice.value: choice.name
                for entry in option.options
                for choice in (
                    entry.options if isinstance(entry, schema.SessionConfigSelectGroup) else [entry]
                )
            }
            return Models(option.current_value, names, option.id)
    try:  # The protocol had this before it had options, and many agents still use it.
        older = convert(session.get("models"), _Models)
    except ValidationError:
        return None
    return Models(older.current_model_id, {each.model_id: each.name for each in older.available_models}, None)


def read_only_mode(session: Message) -> str | None:
    """Not a mode for planning, in which an agent would answer with a plan."""
    modes = validate_model_from_dict(session, schema.LoadSessionResponse).modes
    return (
        next((mode.id for mode in modes.available_modes if mode.id in _READ_ONLY_MODES), None)
        if modes
        else None
    )
