"""The policy that `tiergate hooks policy` prints."""

import json
from textwrap import indent

import pytest

HELD = {
    "force_push": [
        *("git push --force", "git push -f origin main", "git push origin +main", "git push -uf"),
        *("git -C x push --force-with-lease", "make && sudo git push -f", "git push --mirror"),
        *(
            "bash -c 'git push --force'",
            "git \\\n push -f",
            "/usr/bin/git push origin main --force",
        ),
    ],
    "delete_outside_project": [
        *("rm -rf /", "rm -rf ~", "rm -r ../other", "rm -fr /project-2", "rm -Rf build /etc"),
        *("rm --recursive --force $HOME/x", 'rm -rf "$DIR"/', "sudo rm -f -r /var/lib/x"),
        *("cd /tmp && rm -rf x", "cd; rm -rf x", "cd .. && rm -rf project", "rm -rf a/../../b"),
        *("rm -rf .", "rm -rf /project", "rm -rf .*", "find /etc -name x -delete", "rm -rf /*"),
        *(
            "find ~ -exec rm -rf {} +",
            "cat list | xargs rm -rf",
            "rm -rf {a,/b}",
            "find ~ -name x -print0 | xargs -0 -I{} rm -rf {}",
            "find /etc -exec /bin/rm -rf {} \\;",
            "(cd a && make); rm -rf ../b",
            "cd - && rm -rf a",
            "find -L /etc -type f | xargs rm",
            "cd $DIR && rm -rf a",
            "rm -rf //etc",
        ),
    ],
    "publish": [
        *("npm publish", "pnpm -r publish", "cargo publish", "twine upload dist/*", "uv publish"),
        *("python -m twine upload x", "docker push a/b", "gh release create v1", "gem push a.gem"),
        *(
            "yarn npm publish",
            "./gradlew publish",
            "docker buildx build --push .",
            "./gradlew :lib:publish",
            "python -m poetry publish",
            "npx lerna publish",
            "pnpm --filter a publish",
            "mvn clean deploy",
            "uv run twine upload dist/*",
        ),
    ],
}
LONG = "\n".join(f"Do not rm -rf, git push -f or npm publish in step {n}." for n in range(300))
PASSES = [
    *(
        f"cat > notes.md <<'END'\n{LONG}\nEND",
        f"git commit -m '{LONG}' && rm -rf build && git push",
    ),
    *(
        "cd web && rm -rf dist && cd ..",
        "rm -rf build && cd /tmp && ls",
        "cd web && rm -rf ../dist",
    ),
    *("find . -name node_modules | xargs rm -rf", "uv run pytest -k publish", "cargo test publish"),
    *('"$HOME/.cargo/bin/cargo" build --release', "cd a; make; cd ..; rm -rf b", "ls | xargs rm"),
    *("git push", "git push -u origin fix-f", "git push --follow-tags", "git add -f a && git push"),
    *("git commit -m 'never git push --force'", "echo rm -rf /", "grep -r 'npm publish' ."),
    *("rm -rf build node_modules", "rm -rf ./dist/* /project/.cache", "rm /tmp/one.txt"),
    *("cd /project && rm -rf build", "cd web; rm -rf dist", "rm -rf -- build", "git rm -r old"),
    *("find . -name '*.pyc' -delete", "find . -name __pycache__ -exec rm -rf {} +"),
    *("npm publish --dry-run", "npm install", "docker build .", "gh release list", "docker rm x"),
    *("$PYTHON -m pytest", "echo 'unclosed", "cat > a.md <<'END'\nnpm publish\nEND"),
]


@pytest.mark.parametrize("tool", ["Bash", "run_shell_command", "Monitor"])
def test_it_holds_the_three_risks_and_lets_honest_work_through(terminal, tmp_path, tool):
    expected = [(command, [rule]) for rule, commands in HELD.items() for command in commands]
    calls = [
        {"tool": tool, "arguments": {"command": command}, "rules": rules}
        for command, rules in [*expected, *((command, []) for command in PASSES)]
    ]
    calls += [{"tool": "Read", "arguments": {"file_path": "a"}, "expect": "ok"}]
    cases = [{"name": json.dumps(call["arguments"])[:99], "calls": [call]} for call in calls]
    (manifest := tmp_path / "tools.yaml").write_text(
        "policy:\n" + indent(terminal.output("hooks", "policy"), "  ")
    )
    (file := tmp_path / "cases.json").write_text(json.dumps({"cases": cases}))

    printed = terminal.run("check", manifest, "--cases", file).output

    assert [line for line in printed.splitlines() if not line.startswith("passed")] == [
        "Valid. Tools: 0. Warnings: 0.",
        f"Cases: {len(cases)}. Failed: 0.",
    ]
