"""Chooses the model of an ACP session."""

import difflib
import re
from contextlib import suppress

from acp import RequestError, schema
from acp.utils import validate_model
from msgspec import Struct, ValidationError, convert

from lanes.agents.acp.link import Link, Message
from lanes.agents.request import AgentPass
from lanes.model.errors import LanesError
from lanes.model.settings import SETTINGS_FILE
from lanes.model.text import listed, one_line


class _Model(Struct, rename="camel"):
    model_id: str
    name: str = ""


class _Offer(Struct, rename="camel"):
    current_model_id: str | None = None
    available_models: list[_Model] = []
    option: str | None = None  # The ID of the session's option. Without one, `session/set_model` chooses.


class _Tokens(Struct):
    input_tokens: int = 0


class _Use(Struct):
    model: str
    token_count: _Tokens


async def choose_model(link: Link, request: AgentPass, session_id: str, session: Message) -> str | None:
    """Returns the model in use, if that is known. Raises LanesError if the one asked for cannot be had."""
    wanted, spec, offer = request.model, request.spec, _offer(session)
    if offer and offer.option and not offer.available_models:
        raise LanesError("it has no model at all. Start the agent by hand, and log in to a provider")
    if not wanted:
        return offer.current_model_id if offer else None
    if not offer:
        if any(wanted in word for word in (*spec.args, *spec.command[1:], *spec.env.values())):
            return wanted
        raise LanesError(
            f"it offers no choice of model. Name {one_line(wanted)} to it in `args` or `env`, under "
            f"[agents.{spec.name}] in {SETTINGS_FILE}, or give it no model"
        )
    ids, model = [each.model_id for each in offer.available_models], _meant(wanted, offer.available_models)
    if model == offer.current_model_id:
        return model
    try:
        if not offer.option:  # gemini, for one, has more models than it lists.
            await link.ask("session/set_model", {"sessionId": session_id, "modelId": model})
            return model
        if model in ids:
            choice = schema.SetSessionConfigOptionSelectRequest(
                session_id=session_id, config_id=offer.option, value=model
            )
            await link.ask("session/set_config_option", choice)
            return model
    except RequestError:
        if model in ids:
            raise
    nearest = listed(difflib.get_close_matches(wanted, ids, 5, cutoff=0))
    raise LanesError(f"it has no model {one_line(wanted)}. Choose another with -m, such as {nearest}")


def most_used(result: Message) -> str | None:
    """gemini's answer to a prompt names the models that an alias, such as `auto`, stood for."""
    with suppress(KeyError, TypeError, ValueError, ValidationError):
        uses = convert(result["_meta"]["quota"]["model_usage"], list[_Use])
        return max(uses, key=lambda use: use.token_count.input_tokens).model
    return None


def plain_name(model_id: str) -> str:
    """The name that a price list knows. Agents add to it, as in `gpt-5[high]` or `$runtime|a|gpt-5(a)`."""
    model_id = one_line(model_id, 200)
    return re.sub(r"^.*\||[\[(].*[\])]$", "", model_id) or model_id


def _meant(wanted: str, models: list[_Model]) -> str:
    """A model may also be given by its name, or without its provider, if only one fits."""
    fitting = {
        each.model_id
        for each in models
        if wanted.lower() == each.name.lower() or f"/{each.model_id}".endswith(f"/{wanted}")
    }
    return fitting.pop() if len(fitting) == 1 else wanted


def _offer(session: Message) -> _Offer | None:
    for option in validate_model(session, schema.LoadSessionResponse).config_options or ():
        if isinstance(option, schema.SessionConfigOptionSelect) and "model" in (option.category, option.id):
            models = [
                _Model(choice.value, choice.name)
                for each in option.options
                for choice in (each.options if isinstance(each, schema.SessionConfigSelectGroup) else [each])
            ]
            return _Offer(option.current_value, models, option.id)
    try:  # The protocol had this before it had options, and many agents still use it.
        return convert(session.get("models"), _Offer)
    except ValidationError:
        return None
