"""What a drill caught, how soon, and at the cost of how many false alarms."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from mihari.arrays import Bools, Floats
from mihari.days import DayRange
from mihari.detectors.series.scores import Scores
from mihari.judging.families import FamilyScores
from mihari.learning.catches import catches
from mihari.learning.forward import ForwardDrill, Stage
from mihari.learning.standing_in import Decisions


@dataclass(frozen=True)
class DrillOutcome:
    """Filled in stage by stage. Arrays have the shape of the drill's panel."""

    forward: ForwardDrill
    verdict: Decisions
    families: dict[str, FamilyScores] = field(default_factory=dict)
    # The days for which there was no combiner.
    uncombined: list[DayRange] = field(default_factory=list)

    @classmethod
    def blank(cls, forward: ForwardDrill) -> Self:
        score, flag = _blank(forward)
        return cls(forward, Decisions(score, flag, flag.copy()))

    def add(self, stage: Stage, verdict: Decisions, scores: dict[str, FamilyScores]) -> None:
        pairs = list(zip(self.verdict, verdict, strict=True))
        for family, detectors in scores.items():
            for name, found in detectors.items():
                known = self.families.setdefault(family, {}).setdefault(name, _blank(self.forward))
                pairs += zip(known, found, strict=True)
        for whole, own in pairs:
            stage.put(whole, own)  # type: ignore[arg-type]

    def delays(self, flags: Bools) -> Floats:
        """For each fault, the periods from its start to its first flag. Infinite if it has none."""
        drill = self.forward.drill
        return catches(drill.faults, drill.planted, np.indices(flags.shape)[1], flags)

    def false_alarms_per_100(self, flags: Bools) -> float:
        per_day = self.forward.drill.panel.periods.per_day
        return 100 * per_day * float(flags[self.forward.healthy].mean())

    def flags_at(self, score: Floats, false_alarms_per_100: float) -> Bools:
        """At the lowest threshold that raises no more false alarms. No score ranks last."""
        score = np.nan_to_num(score, nan=-np.inf)
        healthy = np.sort(score[self.forward.healthy])[::-1]
        days = len(healthy) / self.forward.drill.panel.periods.per_day
        allowed = int(false_alarms_per_100 * days / 100 + 1e-9)
        return np.asarray(score > np.append(healthy, -np.inf)[allowed])

    def faults(self) -> pd.DataFrame:
        """One row for each planted fault. Delays are in periods, and empty for a miss."""
        drill = self.forward.drill
        faults, times = drill.faults, drill.panel.periods.labels
        peak = np.full(len(faults), np.nan)
        np.fmax.at(
            peak, drill.planted[self.forward.faulty], self.verdict.score[self.forward.faulty]
        )
        alert, leads = self.delays(self.verdict.alert), self.delays(self.verdict.leads)
        columns = {
            "series": drill.panel.series[faults["row"]],
            "fault": faults["kind"],
            "size": faults["size"].round(3),
            "first": times[faults["first"]],
            "last": times[faults["first"] + faults["periods"] - 1],
            "periods": faults["periods"],
            "score": peak.round(3),
            "caught": np.isfinite(alert),
            "delay": np.where(np.isfinite(alert), alert, np.nan),
            "delivered": np.isfinite(leads),
            "delivery_delay": np.where(np.isfinite(leads), leads, np.nan),
        }
        return pd.DataFrame(columns).sort_values(["series", "first"], ignore_index=True)


def _blank(forward: ForwardDrill) -> Scores:
    return Scores(np.full(forward.healthy.shape, np.nan), np.zeros(forward.healthy.shape, bool))
