"""The `--report` option."""

import shlex
import sys
from pathlib import Path
from typing import Any

from typer import Context

from upslope.cli.printing import Answer
from upslope.cli.saving import check_spares, is_same, values_of
from upslope.core.errors import require
from upslope.report.paths import check_page_name

_OUTPUTS = ("out", "graph")


def _each(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def check_report(path: str | None, context: Context) -> None:
    """Any other argument might name an input, so the page may land on none of them."""
    if path is None:
        return
    check_page_name(path)
    given, target = context.params, Path(path).expanduser().resolve()
    for name in (name for name in _OUTPUTS if given.get(name)):
        other = Path(given[name]).expanduser().resolve()
        require(target != other and not is_same(target, other), f"cannot write {path}: --{name} names the same file")
    texts = [str(item) for name, value in given.items() if name != "report" for item in _each(value)]
    check_spares(path, [*texts, *values_of(given["parameters"])])


def command_line(context: Context) -> str:
    """The command with every option that is not at its default, and always the seed."""
    operands, options = [], []
    for parameter in context.command.params:
        value, flag = context.params.get(str(parameter.name)), parameter.opts[0]
        if parameter.param_type_name == "argument":
            operands += _each(value)
        elif value is None or (value == parameter.default and parameter.name != "seed"):
            continue
        elif isinstance(value, bool):
            options.append(flag if value else parameter.secondary_opts[0])
        else:
            for text in map(str, _each(value)):
                # A bare --ray is allowed, so its value must be attached.
                options += [f"{flag}={text}"] if text.startswith("-") or flag == "--ray" else [flag, text]
    dashed = any(operand.startswith("-") for operand in operands)
    return shlex.join(
        ["upslope", str(context.info_name), *([*options, "--", *operands] if dashed else operands + options)]
    )


def with_report(answer: Answer, result: Any, path: str | None, context: Context) -> Answer:
    """Write the page, last of all. Whatever goes wrong, the answer is still printed."""
    if path is None:
        return answer
    try:
        from upslope.report.page import write_page

        write_page(result, path, command_line(context))
    except (Exception, KeyboardInterrupt) as error:
        print(f"Error: the report was not written: {str(error) or type(error).__name__}", file=sys.stderr)
        return answer._replace(data=answer.data | {"report": None})
    return answer._replace(data=answer.data | {"report": path}, text=f"{answer.text}\n\nThe report is in {path}.")
