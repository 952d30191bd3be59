"""What `info` has found, as lines for people."""

from collections.abc import Iterator
from typing import Any

from glove_ooc.cli.printing import table
from glove_ooc.units import show_duration, show_size

_PARTS = ("counts", "model")  # of a work folder, each with an `info` of its own


def info_lines(info: dict[str, Any]) -> Iterator[str]:
    for name, value in info.items():
        if name not in ("history", *_PARTS) and value not in (None, {}, []):
            yield f"{name.replace('_', ' '):<16} {_live(value) if name == 'live' else _shown(name, value)}"
    if history := info.get("history"):
        yield from _history(history)
    for part in filter(None, map(info.get, _PARTS)):
        yield ""
        yield from info_lines(part)


def _shown(name: str, value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_shown(key, item)}" for key, item in value.items() if item is not None)
    if isinstance(value, list):
        return " ".join(map(str, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return show_size(value) if name.endswith("bytes") else f"{value:,}"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _live(live: dict[str, Any]) -> str:
    parts = [live["step"]]
    if "epochs_done" in live:
        parts.append(f"{live['epochs_done']:.2f} epochs done")
    if live["fraction"] is not None:
        parts += [f"{live['fraction']:.0%}", f"{show_duration(live['seconds_left'])} left"]
    source = f"{show_duration(live['seconds_ago'])} ago, process {live['pid']} on {live['host']}"
    return f"{', '.join(parts)} ({source})"


def _history(history: list[dict[str, Any]]) -> Iterator[str]:
    sets = list(dict.fromkeys(score["set"] for epoch in history for score in epoch["scores"]))
    rows = [["epoch", "cost", "seconds", "moved", "disk wait", *sets]]
    for number, epoch in enumerate(history, 1):
        scores = {
            each["set"]: f"{each['score']:.3f}" for each in epoch["scores"] if each["score"] is not None
        }
        row = [
            str(number),
            f"{epoch['cost']:.5g}",
            f"{epoch['seconds']:.1f}",
            show_size(epoch["bytes_moved"]),
        ]
        rows.append([*row, f"{epoch['disk_wait']:.1f}", *(scores.get(name, "-") for name in sets)])
    return table(rows)
