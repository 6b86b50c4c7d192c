"""`tiergate check`, with no gateway and no secrets."""

import pytest

MANIFEST = """\
tools:
  - name: get_charge
    tier: read_only
    upstream: {method: GET, url: "${PAY_URL}/charges/{id}", headers: {Authorization: "${KEY}"}}
  - name: refund
    tier: financial
    upstream: {url: "https://${PAY_HOST}:${PAY_PORT}/refunds"}
    lookups: {charge: {tool: get_charge, arguments: {id: args.charge}}}
    labels: {charge: lookups.charge.id}
    spend: {amount: /amount, approve_above: 1000}
    limits:
      once: {per: [charge], max_calls: 1, seconds: 600, then: hold}
"""
CASES = """\
cases:
  - name: a second refund waits
    calls:
      - &first {tool: refund, lookups: {charge: {id: c}}, expect: ok,
                arguments: {charge: c, amount: 5}}
      - {<<: *first, arguments: {charge: c, amount: 4}, expect: pending_approval, decide: approve}
      - {<<: *first, arguments: {charge: c, amount: 3}, after_seconds: 601}
  - name: each case starts from nothing
    calls: [*first]
"""


@pytest.fixture
def check(terminal, tmp_path):
    def run(*manifests, cases=CASES, spelt=str.encode):
        paths = [tmp_path / f"{n}.yaml" for n in range(len(manifests) + 1)]
        for path, content in zip(paths, (*manifests, cases), strict=True):
            path.write_bytes(spelt(content))
        return terminal.run("check", *paths[:-1], "--cases", paths[-1])

    return run


@pytest.mark.parametrize(
    "spelt", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_cases_that_hold_pass(check, spelt):
    result = check(MANIFEST, spelt=spelt)

    assert (result.exit_code, result.stderr) == (0, "")
    assert "Cases: 2. Failed: 0." in result.stdout


def test_a_held_call_can_be_decided_at_its_resend(check):
    cases = """\
cases:
  - name: decided late
    calls:
      - &large {tool: refund, lookups: {charge: {id: c}}, expect: pending_approval,
                arguments: {charge: c, amount: 5000}}
      - {<<: *large, decide: deny}
      - {<<: *large, expect: denied}
"""

    assert "Cases: 1. Failed: 0." in check(MANIFEST, cases=cases).stdout


def test_a_later_manifest_can_break_a_case(check):
    result = check(MANIFEST, "policy: {rules: {freeze: {when: 'true', then: refuse}}}")

    assert result.exit_code == 1
    assert "call 1 (refund) should be ok, and is forbidden. The rule freeze" in result.stdout


@pytest.mark.parametrize(
    "upstream",
    [
        '{url: "${SCHEME}://${HOST}/x"}',
        '{url: "${BASE}${PREFIX}/x"}',
        '{url: "https://pay.example.com${PREFIX}/x"}',
        '{url: "https://pay.example.com:8443${PREFIX}/x"}',
        '{kind: mcp, url: "${MCP_URL}"}',
        '{kind: mcp, command: ["${PYTHON}", server.py], env: {KEY: "${KEY}"}}',
        '{url: "${URL}", oauth: {token_url: "${TOKEN}", client_id: "${I}", client_secret: "${S}"}}',
    ],
)
def test_no_variable_has_to_be_set(check, upstream):
    result = check(MANIFEST + f"  - {{name: other, tier: read_only, upstream: {upstream}}}")

    assert (result.exit_code, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("limits:", "limts:"),
        ("max_calls", "max_call"),
        ("approve_above", "approve_abov"),
        ("tools:", "tool:"),
        ("args.charge", "arg.charge"),
        ("tool: get_charge", "tool: get_chrage"),
    ],
)
def test_a_slip_fails_check_and_replay_alike(check, terminal, tmp_path, right, wrong):
    checked = check(MANIFEST.replace(right, wrong))
    (tmp_path / "runs.jsonl").touch()
    replayed = terminal.run("replay", tmp_path / "runs.jsonl", "--policy", tmp_path / "0.yaml")

    for result in (checked, replayed):
        assert result.exit_code == 1
        assert wrong.split()[-1].strip(":").removesuffix(".charge") in result.stderr


@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [
        ("expect: ok", "expects: ok", "expects"),
        ("expect: ok", "expect: okay", "okay"),
        ("tool: refund", "tool: refnd", "unknown_tool"),
        ("lookups: {charge: {id: c}}, ", "", "No result is given for its lookup charge"),
    ],
)
def test_a_slip_in_a_case_fails_it(check, right, wrong, complaint):
    result = check(MANIFEST, cases=CASES.replace(right, wrong))

    assert result.exit_code == 1
    assert complaint in result.output
