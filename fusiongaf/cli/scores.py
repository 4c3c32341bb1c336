"""Each task's scores in words."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from fusiongaf.estimators.registry import TaskName

Scores = Mapping[str, Any]

_MAX_LISTED = 12


class Wording(ABC):
    @abstractmethod
    def brief(self, scores: Scores) -> str:
        """The main scores, as a part of a sentence. A fold has enough for this."""

    @abstractmethod
    def sentences(self, scores: Scores) -> list[str]:
        """All that is printed of a test."""

    def baseline(self, scores: Scores) -> str:
        """A sentence on how a constant answer scores."""
        return ""

    def cells(self, scores: Scores) -> dict[str, str]:
        """A model's line in the table of `compare`, by the columns' titles."""
        return {}


class _Classes(Wording):
    def brief(self, scores: Scores) -> str:
        return f"accuracy {scores['accuracy']:.4f} and macro-F1 {scores['macro_f1']:.4f}"

    def sentences(self, scores: Scores) -> list[str]:
        interval = _shares(scores["accuracy_interval"])
        lines = [
            f"A{self.brief(scores)[1:]} on {scores['tested_on']}.",
            f"The accuracy's 95% interval is {interval}. {self.baseline(scores)}",
        ]
        for name, own in scores.get("members", {}).items():
            interval = _shares(own["accuracy_interval"])
            lines.append(f"The {name} alone has {self.brief(own)}. Its 95% interval is {interval}.")
        return lines

    def baseline(self, scores: Scores) -> str:
        return (
            f"Always answering the majority class, {scores['majority_class']}, "
            f"scores {scores['majority_accuracy']:.4f}."
        )

    def cells(self, scores: Scores) -> dict[str, str]:
        return {
            "accuracy": f"{scores['accuracy']:.4f}",
            "95% interval": _shares(scores["accuracy_interval"]),
            "spread": f"{scores['spread']:.4f}",
            "macro-F1": f"{scores['macro_f1']:.4f}",
        }


class _Numbers(Wording):
    def brief(self, scores: Scores, prefix: str = "") -> str:
        rmse, mae, r2 = (scores[prefix + name] for name in ("rmse", "mae", "r2"))
        return f"RMSE {_number(rmse)}, MAE {_number(mae)} and R² {self._r2(r2)}"

    def sentences(self, scores: Scores) -> list[str]:
        return [
            f"{self.brief(scores)} on {scores['tested_on']}.",
            f"The RMSE's 95% interval is {self._interval(scores)}. {self.baseline(scores)}",
        ]

    def baseline(self, scores: Scores) -> str:
        return f"Always answering the training mean has {self.brief(scores, 'baseline_')}."

    def cells(self, scores: Scores) -> dict[str, str]:
        return {
            "RMSE": _number(scores["rmse"]),
            "95% interval": self._interval(scores),
            "spread": _number(scores["spread"]),
            "MAE": _number(scores["mae"]),
            "R²": self._r2(scores["r2"]),
        }

    def _r2(self, value: float | None) -> str:
        return "undefined" if value is None else f"{value:.4f}"

    def _interval(self, scores: Scores) -> str:
        ends = scores["rmse_interval"]
        return "unknown" if ends is None else " to ".join(map(_number, ends))


class _Anomalies(Wording):
    def brief(self, scores: Scores) -> str:
        auc = f" and AUC {scores['auc']:.4f}" if "auc" in scores else ""
        return f"false-alarm rate {scores['false_alarm_rate']:.4f}{auc}"

    def sentences(self, scores: Scores) -> list[str]:
        from fusiongaf.data.errors import listed

        lines = [f"Tested on {scores['tested_on']}: {scores['anomalies']} are called anomalies."]
        if "false_alarm_rate" in scores:
            lines.append(
                f"The false-alarm rate is {scores['false_alarm_rate']:.4f}, on "
                f"{scores['normal_series']} normal series. Its 95% interval is "
                f"{_shares(scores['false_alarm_rate_interval'])}."
            )
        if "detection_rate" in scores:
            count = scores["series"] - scores["normal_series"]
            line = f"The detection rate is {scores['detection_rate']:.4f}, on {count} other series."
            lines.append(f"{line} The AUC is {scores['auc']:.4f}." if "auc" in scores else line)
        shares = scores.get("anomaly_share_by_label", {})
        if len(shares) > 1:
            texts = [f"{label} {share:.2f}" for label, share in shares.items()]
            lines.append(f"By label, the share of anomalies is {listed(texts, _MAX_LISTED)}.")
        return lines


WORDINGS: dict[TaskName, Wording] = {
    "classification": _Classes(),
    "regression": _Numbers(),
    "anomaly detection": _Anomalies(),
}


def _shares(ends: Sequence[float]) -> str:
    return f"{ends[0]:.3f} to {ends[1]:.3f}"


def _number(value: float) -> str:
    """To four significant figures, with no exponent for an everyday large number."""
    return f"{value:.0f}" if 1000 <= value < 1e9 else f"{value:#.4g}"
