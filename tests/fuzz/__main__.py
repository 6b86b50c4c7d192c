"""`make fuzz`: Atheris, guided by coverage, on each target in turn. It prints what broke one."""

import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

import click

# An input of at most this size that takes longer than this is a finding too.
_MAX_BYTES, _SLOW_SECONDS = 2048, 2


def fuzz(name, seconds):
    import atheris

    with atheris.instrument_imports(include=["policies", "gateway", "tool_registry"]):
        from tests.fuzz.seeds import SEEDS
        from tests.fuzz.targets import TARGETS
    seen = set()

    def attempt(data):
        began, place = time.process_time(), None
        try:
            TARGETS[name](data)
        except Exception as error:
            last = traceback.extract_tb(error.__traceback__)[-1]
            place = f"{type(error).__name__} at {Path(last.filename).name}:{last.lineno}"
        place = place or ("slow" if time.process_time() - began > _SLOW_SECONDS else None)
        if place and place not in seen:
            seen.add(place)
            print(f"FOUND {name}: {place}: {data!r}", flush=True)

    corpus = Path(sys.argv[-1])
    for number, seed in enumerate(SEEDS[name]):
        (corpus / str(number)).write_text(seed)
    limits = (f"-max_total_time={seconds}", f"-max_len={_MAX_BYTES}", "-timeout=60")
    atheris.Setup([name, str(corpus), *limits, f"-artifact_prefix={corpus}/"], attempt)
    atheris.Fuzz()


@click.command()
@click.option("--seconds", default=3600, show_default=True, help="In all.")
@click.argument("names", nargs=-1)
def main(seconds, names):
    from tests.fuzz.targets import TARGETS

    names, is_clean = names or list(TARGETS), True
    for name in names:
        with tempfile.TemporaryDirectory() as corpus:
            code = (
                f"from {__package__}.__main__ import fuzz; fuzz({name!r}, {seconds // len(names)})"
            )
            run = subprocess.run(
                [sys.executable, "-c", code, corpus],
                capture_output=True,
                text=True,
                errors="replace",
            )
        ending = run.stderr[-3000:] if run.returncode else run.stderr.splitlines()[-1]
        print(f"{run.stdout}{name}: {ending}", flush=True)
        is_clean &= not (run.returncode or run.stdout)
    sys.exit(not is_clean)


if __name__ == "__main__":
    main()
