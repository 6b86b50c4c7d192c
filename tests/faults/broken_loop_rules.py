"""`tiergate` with loop rules that fail on the results of the tools named after them."""

from policies.loops import news, results


def failing(function, action_in):
    def instead(*arguments):
        if action_in(*arguments).tool == function.__name__:
            raise RuntimeError("A fault in the loop rules")
        return function(*arguments)

    return instead


if __name__ == "__main__":
    # Before anything imports them by name.
    results.observe = failing(results.observe, lambda action, _: action)
    news.record = failing(news.record, lambda _history, _step, seen, _setting: seen.action)

    from gateway.cli import main

    main(prog_name="tiergate")
