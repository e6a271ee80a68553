"""The `spo2` kind: an oximeter's own readings, kept second by second for the report."""

import math
from statistics import median
from typing import ClassVar

from physio_stream.engine.estimators.base import Estimator, as_quality


class Spo2Estimator(Estimator):
    """Publishes the median reading of each period, and the reading of each second."""

    history_s: ClassVar = {"oxygen": 60}
    starts_with = "oxygen"

    def estimate(self, end_s: float) -> None:
        """Publish the readings up to `end_s` of the first oximeter that has any."""
        streams, start_s = self.stream_set.by_output["oxygen"], end_s - self.window_s
        percent = self.stream_set.oxygen(start_s, self.window_s).round(1).tolist()
        if held := list(filter(math.isfinite, percent)):
            estimate = self.publish(start_s, end_s, {"percent": round(median(held), 1)})
            estimate.quality, estimate.source = as_quality(len(held) / len(percent)), "spo2"
            estimate.course = {"percent": [None if math.isnan(each) else each for each in percent]}
        elif not self.report_absence(streams, end_s):
            self.publish_unavailable(end_s, "poor_signal")
