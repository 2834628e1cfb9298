"""Write docs/settings.md from the command line's own declarations."""

import argparse
from pathlib import Path

from curriculum_pipeline.cli.main import parser

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
INTRODUCTION = """# Settings

A flag `--batch-tokens` is `batch_tokens` in a `--config` file, in Python and in Dagster's launchpad.
`scripts/make_settings_page.py` writes this page.
"""


def page() -> str:
    lines = [INTRODUCTION]
    commands = next(action for action in parser()._actions if isinstance(action, argparse._SubParsersAction))
    first_use: dict[tuple[str, str], str] = {}
    for name, command in commands.choices.items():
        lines += [f"## `curriculum {name}`\n\n{command.description}\n\n| argument | meaning |\n|---|---|"]
        repeated: dict[str, list[str]] = {}
        for action in command._actions[1:]:
            flag = f"`{action.option_strings[0] if action.option_strings else action.metavar or action.dest}`"
            meaning = (action.help or ", ".join(action.choices)).replace("%%", "%").replace("|", "\\|")
            if (first := first_use.setdefault((flag, meaning), name)) == name:
                lines.append(f"| {flag} | {meaning} |")
            else:
                repeated.setdefault(first, []).append(flag)
        lines += [*(f"| {', '.join(flags)} | As for `{first}`. |" for first, flags in repeated.items()), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
