"""A font for each label. Matplotlib's own has no Korean, Chinese or Japanese letters."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from glove_ooc.errors import InputError

FONT_ADVICE = (
    "pass --font FILE with a font that has them, such as NanumGothic.ttf (package fonts-nanum) for Korean,"
    " or one of Google's Noto fonts for any script"
)
_PLAIN_FACES = ("nanumgothic", "notosanscjk-regular", "malgun", "applesdgothicneo")


def choose_fonts(labels: Iterable[str], preferred: Path | None) -> dict[str, Path]:
    """Choose the first font that can draw each label. Labels that none can draw are left out."""
    if preferred and not _open(preferred):
        raise InputError(f"--font {preferred} is not a font that can be read: give a .ttf, .otf or .ttc file")
    waiting, chosen = set(labels), dict[str, Path]()
    for path in _candidates(preferred):
        if font := _open(path):
            chosen |= {label: path for label in waiting if all(font.get_char_index(ord(c)) for c in label)}
            waiting -= chosen.keys()
        if not waiting:
            break
    return chosen


def default_font() -> Path:
    return Path(font_manager.findfont("DejaVu Sans"))


def _candidates(preferred: Path | None) -> Iterator[Path]:
    if preferred:
        yield preferred
    yield default_font()
    # A fresh search, since Matplotlib's cached list misses the font that a user has just installed.
    installed = map(Path, font_manager.findSystemFonts())
    real = (path for path in installed if "lastresort" not in path.stem.lower())  # that one draws boxes
    yield from sorted(real, key=lambda path: (path.stem.lower() not in _PLAIN_FACES, len(path.stem), path))


def _open(path: Path) -> FT2Font | None:
    try:
        font = FT2Font(str(path))
    except (OSError, RuntimeError):
        return None
    return font if font.scalable else None
