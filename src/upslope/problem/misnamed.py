"""Optional members under a wrong name, which would be ignored in silence."""

import difflib
from collections.abc import Iterator
from types import CodeType
from typing import Any

from upslope.core.errors import notice
from upslope.problem.checked import OPTIONAL_METHODS

_OTHER_NAMES = {
    "is_terminal": ("terminal", "is_done", "done", "terminated", "is_final"),
    "observe": ("observation", "obs"),
    "allowed": ("allow", "is_allowed", "allowed_actions", "action_mask", "mask", "feasible", "legal"),
    "discount": ("gamma", "discount_factor"),
}


def notice_misnamed(problem: Any) -> None:
    """A member that the problem's own methods use is a helper, whatever its name."""
    members = {name for name in dir(problem) if not name.startswith("_")}
    known, unused = (*OPTIONAL_METHODS, "discount", "bounds"), sorted(members - _used_names(type(problem)))
    for wanted in (name for name in known if name not in members):
        close = difflib.get_close_matches(wanted, unused, cutoff=0.85)
        for name in dict.fromkeys([*close, *(other for other in _OTHER_NAMES.get(wanted, ()) if other in unused)]):
            notice(f"upslope does not look at {type(problem).__name__}.{name}. Did you mean {wanted}?")


def _used_names(problem_class: type) -> set[str]:
    functions = (getattr(member, "fget", member) for owner in problem_class.__mro__ for member in vars(owner).values())
    written = (function.__code__ for function in functions if hasattr(function, "__code__"))
    # A dataclass's generated methods, which have no file, mention every field.
    return {name for code in written if code.co_filename != "<string>" for name in _names_in(code)}


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)
