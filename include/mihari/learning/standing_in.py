"""The verdict on a drill's copies, each as if it alone stood in for its original."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mihari.arrays import Bools, Floats, Ints
from mihari.judging.causes import together
from mihari.judging.rules import rule_conditions
from mihari.judging.sensitivity import certainty, discoveries, feedback_steps, threshold
from mihari.learning.forward import Stage


class Decisions(NamedTuple):
    """Each is series by periods, and means what a verdict's column of that name does."""

    score: Floats
    alert: Bools
    leads: Bools


def decisions(stage: Stage, score: Floats, feedback: pd.DataFrame | None = None) -> Decisions:
    """States such as offline are left out: they are facts, which drills do not plant."""
    block, monitor = stage.block, stage.block.monitor
    origin, joint = np.asarray(block.panel.origin), together(block)
    steps = feedback_steps(block, feedback)
    score = np.where(joint.closed[origin] & ~stage.changed, np.minimum(score, 0), score)
    anomalous = score > threshold(monitor.false_alarms_per_100, steps)
    certain = joint.broken
    for rule in rule_conditions(block):
        certain |= np.asarray(rule.alerts)[:, block.start :]
    sure = certainty(block, score, anomalous)
    passed = stand_in_discoveries(sure, steps, origin, anomalous, monitor.false_discovery_rate)
    return Decisions(score, anomalous | certain, passed | certain)


def stand_in_discoveries(
    score: Floats, steps: Floats, origin: Ints, anomalous: Bools, rate: float
) -> Bools:
    """Which anomalous cells pass false-discovery control among the real series.

    Among the copies, where faults abound, far weaker ones would pass.
    """
    real = int(origin.max(initial=-1)) + 1
    passed = anomalous.copy()
    passed[:real] &= discoveries(score[:real], steps[:real], rate)
    for row, period in np.argwhere(anomalous[real:]) + np.array([real, 0]):
        morning = score[:real, [period]]
        morning[origin[row]] = score[row, period]
        passed[row, period] = discoveries(morning, steps[:real, [period]], rate)[origin[row], 0]
    return passed
