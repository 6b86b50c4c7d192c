"""Where the fuzzer starts from, for each target."""

from tests.expressions import commands, statements
from tests.support.docs import PAGES, blocks

_MCP = '{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"{}"}],"isError":true}}'
SEEDS = {
    "shell": [*commands.READS, *commands.WRITES],
    "sql": statements.STATEMENTS,
    "addresses": ['"A, B" <a@b.example>, c@d.example', "https://a:b@Host.example:1/x", "//[::1]"],
    "expression": [
        "args.a.exists(x, x == 1) && has(args.o.k) ? args.n * 2 : size('a\\x41') // c",
        "sql_kind(r'a') in ['read'] || {'a': 1.5}['a'] > args['n']",
    ],
    "arguments": [
        '{"n":"5","l":"[1.50]","b":"true","amount":"1e3","reason":["\\ud83d\\ude00"],"x":null}',
        '{"params":{"_meta":{"dev.tiergate/run-id":"r"}},"command":"ls -l; sleep 5"}',
    ],
    "schema": [
        '{"anyOf":[{"$ref":"#/$defs/x"},{"required":["a"]}],"$defs":{"x":{"properties":'
        '{"a":{"type":"integer"},"$b":{"const":1},"c":{"type":"array","items":{}}}}}}',
        '{"allOf":[{"oneOf":[true,{"properties":{"a":{"enum":[1]}}}]}],"type":"object"}',
    ],
    "reply": [
        '\0\n{"id":"a1","at":"2026-01-01T10:00:00Z","status":"pending","ok":false,"error":"no"}',
        '\5Wed, 21 Oct 2026 07:28:00 GMT\n{"error":{"code":"rate_limit","message":"In 5s"}}',
        f"\10\n{_MCP}",
        '\10\n{"id":1,"error":{"code":-32602,"message":"Invalid"}}',
        "\0061m30s\n<html><title>Down</title></html>",
    ],
    "events": ["data: a\r\ndata:b\r\n\r\n: c\n\nevent: m\rdata: d\r\r"],
    "secrets": ['{"key":"%","again":"s3cr3t\\/%k+y"}'],
    "urls": [
        "postgres://u:p@a:1,[::1]:2/d?schema=s&connect_timeout=1&host=h&port=5&sslaccept=x",
        "https://a.example:8443/v1/{id}?q={q}&r=1",
        "*.corp.example",
        "10.0.0.0/8",
    ],
    "manifest": [text for page in PAGES for kind, text in blocks(page) if kind == "yaml"],
}
