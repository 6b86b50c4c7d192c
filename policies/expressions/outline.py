"""What an expression reads and does, taken from its syntax tree.

The engine gives that tree only as protobuf bytes. The numbers here are those of the fields in
CEL's `checked.proto` and `syntax.proto`.
"""

from collections import defaultdict
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet
from msgspec import Struct

from policies.expressions.inputs import Path

_CONSTANT, _NAME, _SELECT, _CALL, _LIST, _MAP, _LOOP = range(3, 10)
_NULL, _DOUBLE, _STRING = 1, 5, 6
_Node = defaultdict[int, list[Any]]


class Read(Struct, frozen=True):
    """A variable and the fixed names after it, as in `args.items`."""

    path: Path
    # Its place in the text, in characters.
    at: int
    # Only whether it is there.
    is_test: bool
    in_loop: bool


class Texts(Struct, frozen=True):
    function: str
    at: int
    texts: list[str]


class Outline:
    def __init__(self, serialized: bytes) -> None:
        self.reads: list[Read] = []
        # Each read that `==`, `!=` or `in` compares, and the texts that it is compared with.
        self.compared: list[tuple[Read, list[str]]] = []
        # The same for a function's answer, and the texts that are a function's second argument.
        self.answers: list[Texts] = []
        self.options: list[Texts] = []
        # Texts and field names that may serve as keys, further in than any read's path goes.
        self.keys: set[str] = set()
        self.functions: set[str] = set()
        self.fraction_at: int | None = None
        # How deeply its loops over data nest. A loop over a list that is written out is not one.
        self.loop_depth = 0
        # An inner loop goes over an outer loop's item again and again.
        self.rereads_items = False
        checked = _fields(_fields(serialized)[2][0])
        places = map(_fields, _fields(checked[5][0])[4])
        self._places = {place[1][0]: (place[2] or [0])[0] for place in places}
        self._visit(checked[4][0], {}, 0)

    def _visit(self, data: bytes, items: dict[str, int], depth: int) -> Read | None:
        """`items` has the loops' variables, each with the depth at which it was bound."""
        node = _fields(data)
        if (path := _path(data)) and path[0] not in items and path[0][0] != "@":
            is_test = bool(node[_SELECT] and _fields(node[_SELECT][0])[3])
            # A leading dot reaches past a loop's variable of the same name.
            path = (path[0].lstrip("."), *path[1:])
            self.reads.append(Read(path, self._place(node), is_test, depth > 0))
            return self.reads[-1]
        if path:
            self.keys.update(path[1:])
            self.rereads_items |= items.get(path[0], depth) < depth
        elif node[_CONSTANT]:
            self.keys.update(_texts(data))
            if _fields(node[_CONSTANT][0])[_DOUBLE]:
                self.fraction_at = self._place(node)
        elif node[_CALL]:
            self._visit_call(node, items, depth)
        elif node[_LOOP]:
            loop = _fields(node[_LOOP][0])
            # What a written-out list names becomes an item, which inner loops may read again.
            is_written_out = _is_written_out(loop[2][0])
            self._visit(loop[2][0], items, depth + is_written_out)
            depth += not is_written_out
            self.loop_depth = max(self.loop_depth, depth)
            bound = {name.decode(): depth for name in loop[1] + loop[3]}
            self._visit(loop[6][0], items | bound, depth)
        else:
            for part in self._parts(node):
                self._visit(part, items, depth)
        return None

    def _visit_call(self, node: _Node, items: dict[str, int], depth: int) -> None:
        call = _fields(node[_CALL][0])
        name, operands = call[2][0].decode(), call[1] + call[3]
        self.functions.add(name)
        reads = [self._visit(operand, items, depth) for operand in operands]
        if name not in ("_==_", "_!=_", "@in"):
            self.options += [Texts(name, self._place(node), _texts(o)) for o in operands[1:2]]
            return
        for side, other in zip(map(_fields, operands), operands[::-1], strict=True):
            for inner in map(_fields, side[_CALL]):
                self.answers.append(Texts(inner[2][0].decode(), self._place(side), _texts(other)))
        if name == "@in" and reads[1] and (key := _text(operands[0])) is not None:
            # It may be a list, so the whole of it is read too.
            self.reads.append(Read((*reads[1].path, key), reads[1].at, True, depth > 0))
        for read, other in zip(reads[: 1 if name == "@in" else 2], operands[::-1], strict=False):
            constant = _fields(other)[_CONSTANT]
            if read and not (constant and _fields(constant[0])[_NULL]):
                self.compared.append((read, _texts(other)))

    def _parts(self, node: _Node) -> list[bytes]:
        if node[_SELECT]:
            select = _fields(node[_SELECT][0])
            self.keys.add(select[2][0].decode())
            return select[1]
        if node[_LIST]:
            return _fields(node[_LIST][0])[1]
        entries = map(_fields, _fields(node[_MAP][0])[2])
        return [part for entry in entries for part in entry[3] + entry[4]]

    def _place(self, node: _Node) -> int:
        return int(self._places.get(node[2][0], 0))


def _fields(data: bytes) -> _Node:
    node: _Node = defaultdict(list)
    fields: Any = UnknownFieldSet(Empty.FromString(data))
    for field in fields:
        node[field.field_number].append(field.data)
    return node


def _path(data: bytes) -> Path | None:
    node = _fields(data)
    if node[_NAME]:
        return (_fields(node[_NAME][0])[1][0].decode(),)
    if node[_SELECT]:
        select = _fields(node[_SELECT][0])
        holder, key = select[1][0], select[2][0].decode()
    elif node[_CALL] and (call := _fields(node[_CALL][0]))[2] == [b"_[_]"]:
        holder, key = call[3][0], _text(call[3][1])
    else:
        return None
    return (*before, key) if key is not None and (before := _path(holder)) else None


def _text(data: bytes) -> str | None:
    texts = [text for each in _fields(data)[_CONSTANT] for text in _fields(each)[_STRING]]
    return texts[0].decode() if texts else None


def _texts(data: bytes) -> list[str]:
    """Of a text, or of a list of them."""
    parts = [part for each in _fields(data)[_LIST] for part in _fields(each)[1]] or [data]
    return [text for text in map(_text, parts) if text is not None]


def _is_written_out(data: bytes) -> bool:
    lists = _fields(data)[_LIST]
    return bool(lists) and len(_fields(lists[0])[1]) <= 16
