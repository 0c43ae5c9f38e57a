"""What the cards themselves reported during the work."""

from collections.abc import Iterator, Sequence
from statistics import mean, median

from clprobe.devices.cards.watch import CardHistory, evenly_chosen
from clprobe.render.document import Cell, Line, Span
from clprobe.render.json_output import fields_of

_BARS = "▁▂▃▄▅▆▇█"
_PLOT_WIDTH = 40


def as_data(cards: Sequence[CardHistory]) -> list[dict[str, object]]:
    return [{**fields_of(card), "readings": evenly_chosen(card.readings)} for card in cards]


def over_time(card: CardHistory, period: tuple[float, float]) -> Iterator[list[Cell]]:
    readings = [reading for reading in card.readings if period[0] <= reading.elapsed_s <= period[1]]
    if temperatures := [reading.temperature for reading in readings if reading.temperature]:
        yield plotted("temperature", f"{min(temperatures)} to {max(temperatures)} C", temperatures)
    if watts := [reading.power_w for reading in readings if reading.power_w]:
        limit = f" of {card.before.power_limit_w:.0f}" if card.before.power_limit_w else ""
        yield plotted("power", f"{median(watts):.0f}{limit} W", watts)


def plotted(name: str, words: str, values: Sequence[float]) -> list[Cell]:
    return [Span(name, "title"), words, Line(Span(sparkline(values), "id"))]


def sparkline(values: Sequence[float]) -> str:
    """From zero to the highest value, so that noise looks flat."""
    width = min(len(values), _PLOT_WIDTH)
    points = [
        mean(values[index * len(values) // width : (index + 1) * len(values) // width])
        for index in range(width)
    ]
    return "".join(_BARS[round(point / max(points) * (len(_BARS) - 1))] for point in points)
