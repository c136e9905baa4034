"""Measuring and printing, shared by every benchmark."""

import time


def best_seconds(work, repeats=3, clock=time.process_time):
    """The shortest of `repeats` calls; CPU time unless given another clock."""
    seconds = []
    for _ in range(repeats):
        start = clock()
        work()
        seconds.append(clock() - start)
    return min(seconds)


def print_table(title, header, rows):
    def cell(value):
        if not isinstance(value, float):
            return str(value)
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"

    print(f"\n### {title}\n")
    for line in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(cell, line)) + " |", flush=True)
