"""The templates."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from ...diagnostics.findings import place, trial_text
from ...diagnostics.text import printable, ranges
from ..terminal_figures import counted, size_text

_LONGEST_TEXT = 20_000


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_plain,
    )
    environment.filters.update(prose=_prose, place=place, ranges=ranges, counted=counted, size=size_text)
    environment.filters.update(
        short_size=_short_size, trial_text=trial_text, whole=lambda text: escape(printable(text))
    )
    return environment


def _plain(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.1f}"
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value[:_LONGEST_TEXT]) + "..." * (len(value) > _LONGEST_TEXT)
    return value


def _short_size(size: int) -> str:
    """Such as `12K`, which fits in a cell."""
    power = max(size.bit_length() - 1, 0) // 10
    number = size / 1024**power
    return f"{number:.{int(power > 0 and number < 10)}f}{' KMGT'[power]}".strip()


def _prose(text: str) -> Markup:
    """Messages quote names in backticks."""
    parts = str(_plain(text)).split("`")
    if len(parts) % 2 == 0:
        return escape("`".join(parts))
    return Markup().join(Markup("<code>{}</code>").format(part) if n % 2 else part for n, part in enumerate(parts))
