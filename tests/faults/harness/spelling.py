"""Telling a write's requests apart, where the gateway must take them for the same call.

Each spells the number one with another count of zeros: 1.0, 1.00, 1.000. The fingerprint compares
by value, and the ledger and the upstream get the text intact. So every effect names the request
that caused it, even when the upstream takes no key.
"""

import re

_ORIGIN = re.compile(r'"write": ?(\d+), ?"one": ?1\.(0+)')


def arguments_of(request):
    number, copy = request.origin
    write = request.write
    rest = f'"amount":{write.amount}' + (f',"charge":"{write.charge}"' if write.charge else "")
    return f'{{"write":{number},"one":1.{"0" * copy},{rest}}}'


def origin_of(arguments):
    number, zeros = _ORIGIN.search(arguments).groups()
    return int(number), len(zeros)


def amount_in(arguments):
    return int(re.search(r'"amount": ?(\d+)', arguments)[1])
