"""Tables, and each target with what was measured against it."""

from statistics import median


def table(title, columns, rows):
    print(f"\n{title}\n")
    lines = [columns, *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for first, *rest in lines:
        others = (cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=True))
        print(first.ljust(widths[0]), *others, sep="  ", flush=True)


def _cell(value):
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def at_least(what, measured, target):
    return what, measured, (">=", target)


def at_most(what, measured, target):
    return what, measured, ("<=", target)


def print_targets(measured):
    rows = []
    for (what, (sign, target)), figures in measured.items():
        middle = median(figures)
        is_met = middle >= target if sign == ">=" else middle <= target
        spread = f"{_cell(min(figures))} to {_cell(max(figures))}" if figures[1:] else ""
        rows.append((what, middle, spread, f"{sign} {target}", "met" if is_met else "MISSED"))
    table("Targets", ("", "Median", "Range", "Target", ""), rows)
