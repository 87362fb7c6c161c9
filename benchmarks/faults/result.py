"""What a scenario found."""

from dataclasses import dataclass, field


@dataclass
class Result:
    rows: list = field(default_factory=list)
    curves: dict = field(default_factory=dict)  # for the plot: x and y, by contender
    has_missed: bool = False

    def add(self, measure, broker, *, plain=None, at_least=None, at_most=None):
        target = verdict = ""
        if at_least is not None or at_most is not None:
            is_met = broker <= at_most if at_least is None else broker >= at_least
            target = f"≤ {_spelt(at_most)}" if at_least is None else f"≥ {_spelt(at_least)}"
            verdict = "met" if is_met else "MISSED"
            self.has_missed |= not is_met
        self.rows.append((measure, _spelt(plain), _spelt(broker), target, verdict))


def _spelt(number):
    if number is None:
        return ""
    return f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"
