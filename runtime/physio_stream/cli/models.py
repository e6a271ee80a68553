"""Commands about models: `models`, `train` and `export`."""

import importlib
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from physio_stream.cli import options
from physio_stream.errors import PhysioError
from physio_stream.models.card import FeatureInput, Score, SeriesInput

if TYPE_CHECKING:
    from physio_stream.models.model import OnnxModel

Runs = Annotated[Path, typer.Option(metavar="DIR", help="Where trained networks are kept.")]
_WIDTH = 100
_LABEL_WIDTH = 15


def models(json: options.Json = False, models: options.Models = None) -> None:
    """Show each model's inputs, data and held-out scores, best first."""
    from physio_stream.models.model import load_models

    for model in load_models(models):
        if json:
            fields = {"id": model.id, "provider": model.provider, **msgspec.to_builtins(model.card)}
            sys.stdout.buffer.write(msgspec.json.encode(fields) + b"\n")
            continue
        print(f"{model.id}  ({model.card.task}, priority {model.card.priority}, {model.provider})")
        for label, text in _card_lines(model):
            first, rest = f"  {label}".ljust(_LABEL_WIDTH), " " * _LABEL_WIDTH
            print(textwrap.fill(text, _WIDTH, initial_indent=first, subsequent_indent=rest))
        print()


def train(
    data: Annotated[Path, typer.Option(metavar="DIR", help="Data sets, as folders or archives.")],
    runs: Runs = Path("runs"),
    task: Annotated[str | None, typer.Option(help="apnea or stress; by default both.")] = None,
    device: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "auto",
) -> None:
    """Train and score the models (needs the `train` extra)."""
    _with_train_extra("physio_training.pipeline").train(data, runs, task, device)


def export(
    runs: Runs = Path("runs"),
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write.")] = Path("models"),
) -> None:
    """Write each trained network as one ONNX file, checked against torch."""
    for path in _with_train_extra("physio_export.onnx_files").export_all(runs, out):
        print(path)


def _with_train_extra(module: str) -> ModuleType:
    """Imported by name: the runtime must work, and pass its import rules, without these."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise PhysioError(
            f"training needs {error.name}; in the project's folder, run: pip install '.[train]'"
        ) from error


def _card_lines(model: "OnnxModel") -> Iterator[tuple[str, str]]:
    card = model.card
    yield "needs", " and ".join(card.signals)
    yield "gives", f"{' / '.join(card.labels)} for {card.window_s} s"
    groups = {
        "inputs": [_input_in_words(spec) for spec in card.inputs],
        "method": [card.method],
        "calibration": [card.calibration],
        "data": [f"{credit.name} ({credit.licence}): {credit.citation}" for credit in card.data],
        "scores": [_score_in_words(score) for score in card.scores],
        "limits": list(card.limits),
    }
    for label, texts in groups.items():
        for index, text in enumerate(filter(None, texts)):
            yield "" if index else label, text


def _input_in_words(spec: FeatureInput | SeriesInput) -> str:
    if isinstance(spec, SeriesInput):
        return f"{spec.window_s} s of {spec.signal} at {spec.rate_hz:g} Hz"
    return f"over {spec.window_s} s: {', '.join(spec.features)}"


def _score_in_words(score: Score) -> str:
    text = f"{score.data}, {score.split}: {score.metric} {score.value:.3f}"
    if score.interval:
        text += " (95% {:.3f} to {:.3f})".format(*score.interval)
    if score.answered is not None:
        text += f", {score.answered:.0%} answered"
    return text + "".join(f"; {name} {value:.3f}" for name, value in score.baselines.items())
