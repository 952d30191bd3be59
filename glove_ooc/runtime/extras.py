"""Optional libraries, which come with the package's extras."""

import importlib
from types import ModuleType

from glove_ooc.errors import ResourceError


def require_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import `module`, or say in one line how to install the extra that `purpose` needs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ResourceError(
            f"{purpose} needs {module.partition('.')[0]}: install glove-ooc with its `{extra}` extra,"
            f" as by pip install '.[{extra}]' in its folder"
        ) from error
