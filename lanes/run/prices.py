"""Works out what a pass cost from its tokens, for an agent that does not say."""

from contextlib import suppress
from functools import cache

from msgspec.structs import replace

from lanes.model.agents import AgentReport, Price
from lanes.model.settings import SETTINGS_FILE
from lanes.model.text import one_line

_MILLION = 1_000_000
# A pass adds up many requests, so its totals must not reach the dearer rates of one very long request.
_SAMPLE = 1000


def with_estimate(report: AgentReport, own_price: Price | None) -> AgentReport:
    """A cost that the agent reported stands. An earlier estimate is made again, at today's price."""
    is_reported = report.cost_usd is not None and not report.estimated_cost_usd
    # Some providers count nothing, and that does not make them free.
    if is_reported or not (tokens := report.tokens) or not tokens.total:
        return report
    if not (price := own_price or list_price(report.model)):
        return report
    cost = (
        tokens.input * price.input
        + tokens.output * price.output
        + tokens.cache_read * (price.input if price.cached_input is None else price.cached_input)
        + tokens.cache_write * (price.input if price.cache_write is None else price.cache_write)
    )
    cost = round(cost / _MILLION, 10)
    return replace(report, cost_usd=cost, estimated_cost_usd=cost)


def no_price(agent: str, model: str | None) -> str:
    """Says why the agent's cost is unknown and how to give it a price, for the end of a warning."""
    cause = f"no price is known for the model {one_line(model)}" if model else "it does not name its model"
    return (
        f"{cause}. Under [agents.{one_line(agent)}] in {SETTINGS_FILE}, give the dollars that a million "
        "tokens cost, such as: price = { input = 1.25, cached_input = 0.125, output = 10 }"
    )


@cache
def list_price(model: str | None) -> Price | None:
    """The price of MODEL or PROVIDER/MODEL. If that provider lists none, the maker's price is used."""
    if not model:
        return None
    provider, slash, rest = model.partition("/")
    if slash:
        with suppress(LookupError):
            return _look_up(rest, provider)
    with suppress(LookupError):
        return _look_up(model.rpartition("/")[2], None)
    return None


def _look_up(model: str, provider: str | None) -> Price:
    # This takes 30 MB, so only a run that needs it loads it. It fetches nothing unless it is asked to.
    from genai_prices import Usage, calc_price

    def rate(**tokens: int) -> float:
        price = calc_price(Usage(**tokens), model, provider_id=provider)
        return float((price.input_price + price.output_price) * _MILLION / _SAMPLE)

    return Price(
        input=rate(input_tokens=_SAMPLE),
        output=rate(output_tokens=_SAMPLE),
        cached_input=rate(input_tokens=_SAMPLE, cache_read_tokens=_SAMPLE),
        cache_write=rate(input_tokens=_SAMPLE, cache_write_tokens=_SAMPLE),
    )
