"""Text in a CSV file, as a spreadsheet will take it."""

import re

# An apostrophe between the two groups keeps a cell from being run as a formula. A spreadsheet that expects semicolons
# ignores the quotes, so a cell can also begin after one, or after a line break.
FORMULA = r"""(^|[;\t\r\n])([ "]*[=+@-])"""
DEFUSED = re.compile(r"""(?:^|(?<=[;\t\r\n]))'(?=[ "]*[=+@-])""")


def defused(text: str) -> str:
    return re.sub(FORMULA, r"\1'\2", text)


def restored(cell: str) -> str:
    return DEFUSED.sub("", cell)
