"""Text in a CSV file, as a spreadsheet will take it."""

# An apostrophe between the two groups keeps a cell from being run as a formula. A spreadsheet that expects semicolons
# ignores the quotes, so a cell can also begin after one, or after a line break.
FORMULA = r"""(^|[;\t\r\n])([ "]*[=+@-])"""
