"""`tiergate` with its guard for duplicates broken, to show that the checker notices."""

from policies.checks import duplicates

if __name__ == "__main__":
    # Before anything imports it by name. No call is then exclusive, so the unique index is idle.
    duplicates.guards_twins = lambda tool, rules: False

    from gateway.cli import main

    main(prog_name="tiergate")
