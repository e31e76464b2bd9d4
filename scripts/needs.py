"""Prints what scripts/run has to install for the launcher's arguments: wordnet, parser, both or neither."""

import sys
from collections.abc import Sequence

from fairjax.cli import command_line
from fairjax.errors import InputError
from fairjax.runs import presets

_NEEDS = {
    **dict.fromkeys(("adv_debias", "apply_transform", "evaluate_vectors", "linear_debias", "similarity"), "wordnet"),
    "pairing": "parser",
    "subjective_search": "wordnet parser",
}


def needs(arguments: Sequence[str]) -> str:
    try:
        flags = command_line.parse(arguments).flags
        return _NEEDS.get(presets.read(flags.config).get("job"), "") if flags.config and not flags.help else ""
    except InputError:  # which the launcher will report
        return ""


if __name__ == "__main__":
    print(needs(sys.argv[1:]))
