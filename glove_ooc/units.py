"""Sizes, durations and scores, as people type and read them."""

import re

from glove_ooc.errors import UsageError

KIB, MIB, GIB, TIB = (1 << shift for shift in (10, 20, 30, 40))
_BYTES = {"k": KIB, "m": MIB, "g": GIB, "t": TIB}
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_NUMBER = r"(\d+\.?\d*|\.\d+)\s*"


def parse_size(text: str, option: str) -> int:
    """Bytes in a size such as ``512M`` or ``1.5GiB``. Units are binary."""
    match = re.fullmatch(_NUMBER + "([kmgt])(i?b)?", text.strip().lower())
    if not match:
        raise UsageError(f"{option} needs a size with its unit, such as 512M or 6G, not {text!r}")
    return int(float(match[1]) * _BYTES[match[2]])


def parse_duration(text: str, option: str) -> float:
    """Seconds in a duration such as ``30s``, ``23h`` or ``1h30m``."""
    part = _NUMBER + r"(ms|s|m|h|d)\s*"
    if not re.fullmatch(f"({part})+", text.strip().lower()):
        raise UsageError(f"{option} needs a duration with its unit, such as 30s, 10m or 23h, not {text!r}")
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(part, text.lower()))


def show_size(size: float) -> str:
    for unit, name in ((TIB, "TiB"), (GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")):
        if size >= unit:
            return f"{size / unit:,.1f} {name}"
    return f"{size:.0f} B"


def ceil_div(total: int, part: int) -> int:
    return -(-total // part)


def round_up(size: int, unit: int) -> int:
    return ceil_div(size, unit) * unit


def show_duration(seconds: float) -> str:
    """A duration in the largest unit that leaves it at two or more."""
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.{int(seconds < 10 * length)}f} {unit}"
    return f"{seconds:.0f} s"


def show_rough(number: float) -> str:
    """A number that is only a guess, to two digits."""
    return f"{float(f'{number:.2g}'):,.0f}"


def show_score(score: float | None, kind: str, sign: str = "") -> str:
    """The score on a kind of test set: a share of right answers in percent, or else a correlation."""
    style = ".1%" if kind in ("analogy", "sessions", "recommendations") else ".3f"
    return "-" if score is None else format(score, sign + style)
