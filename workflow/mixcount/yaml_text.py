"""YAML 1.2, in which NO and 1:30 are strings and 010 is ten, with names kept as they were typed."""

from collections.abc import Collection
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, ScalarNode, SequenceNode, YAMLError
from ruamel.yaml.constructor import SafeConstructor

from mixcount.errors import MixcountError

_TAG_PREFIX = "tag:yaml.org,2002:"
_NULL_SPELLINGS = ("", "~", "null")  # `NULL` is a plausible name


class YamlSyntaxError(MixcountError):
    """The text is not valid YAML."""


class _Constructor(SafeConstructor):
    """Constructs only JSON's types: a date is a string, and 1e4 an integer, so that it can be a count."""

    def construct_number(self, node: ScalarNode) -> float:
        number = self.construct_yaml_float(node)
        is_integer = "e" in node.value.lower() and number.is_integer() and abs(number) < 2**53
        return int(number) if is_integer else number


_Constructor.add_constructor(f"{_TAG_PREFIX}float", _Constructor.construct_number)
_Constructor.add_constructor(f"{_TAG_PREFIX}timestamp", _Constructor.construct_yaml_str)
_Constructor.add_constructor(f"{_TAG_PREFIX}value", _Constructor.construct_yaml_str)


def parse_yaml(text: str | bytes, string_keys: Collection[str] = ()) -> Any:
    """Return the value of a YAML document. All keys, and the values of `string_keys`, are strings as typed."""
    loader = YAML(typ="safe", pure=True)
    loader.Constructor = _Constructor
    try:
        root = loader.compose(text)
        return root and loader.constructor.construct_document(_tag_strings(root, string_keys))
    except RecursionError:
        raise YamlSyntaxError("an alias refers to itself") from None
    except (YAMLError, ValueError) as error:
        raise YamlSyntaxError(" ".join(str(error).split())) from None


def _tag_strings(node: Node, string_keys: Collection[str], is_string: bool = False) -> Node:
    """Return a copy of `node` with its names tagged as strings. Aliases share the original."""
    if isinstance(node, SequenceNode):
        return SequenceNode(node.tag, [_tag_strings(item, string_keys, is_string) for item in node.value])
    if not isinstance(node, MappingNode):
        return _to_string_node(node) if is_string and node.value not in _NULL_SPELLINGS else node
    pairs = {}
    for key, value in node.value:
        line = key.start_mark.line + 1
        if not isinstance(key, ScalarNode):
            raise YAMLError(f"the key on line {line} is not a name")
        if key.value in pairs:  # ruamel.yaml does not check a mapping that has a merge key
            raise YAMLError(f"the key {key.value!r} is repeated on line {line}; give each key once")
        # `string_keys` does not apply inside a backend's options, whose names it chooses.
        tagged = _tag_strings(value, () if key.value == "options" else string_keys, key.value in string_keys)
        pairs[key.value] = key if key.tag == f"{_TAG_PREFIX}merge" else _to_string_node(key), tagged
    return MappingNode(node.tag, list(pairs.values()), node.start_mark)


def _to_string_node(node: Node) -> ScalarNode:
    return ScalarNode(f"{_TAG_PREFIX}str", node.value)
