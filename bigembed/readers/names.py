"""What the names of columns say about them."""

import re
from collections.abc import Sequence

# In order of trust, where a table has more than one such pair.
_END_WORDS = [
    ("source src", "target tgt trg dst dest destination sink"),
    ("from", "to"),
    ("origin orig", "destination dest"),
    ("head subject", "tail object"),
    ("sender", "receiver recipient"),
    ("follower", "followee followed following"),
    ("citing", "cited"),
    ("parent", "child"),
    ("caller", "callee"),
    ("start", "end"),
]
_FILLERS = {"id", "ids", "idx", "index", "node", "nodes", "vertex", "name", "key", "no", "nr", "number"}
_ORDINALS = [("1", "2"), ("a", "b"), ("0", "1"), ("x", "y"), ("u", "v"), ("i", "j")]
_ORDINALS += [("one", "two"), ("first", "second"), ("left", "right")]
_PEOPLE = "user customer client buyer member person author actor student reviewer visitor patient account"
_THINGS = (
    "item product movie film book song track artist album article paper page post tag hashtag business "
    "course game video playlist sku asin isbn repo group category drug disease document word"
)
_KINDS = set(f"{_PEOPLE} {_THINGS}".split())
_SHORT_KINDS = {"uid": "user", "iid": "item"}
_OTHER_NOUNS = "friend neighbor neighbour gene protein interactor character entity airport station url label"
_VALUES = "weight weights value score count rating type relation class cost distance length strength"
_TIMES = {"time", "timestamp", "ts", "date", "datetime", "year", "epoch", "created", "unixts", "unixtime"}
_VOCABULARY = _FILLERS | _KINDS | _TIMES | set(_SHORT_KINDS) | set(f"{_OTHER_NOUNS} {_VALUES}".split())
_VOCABULARY |= {kind + "s" for kind in _KINDS}
_VOCABULARY |= {word for pair in _END_WORDS for words in pair for word in words.split()}


def words(name: str) -> list[str]:
    """`FromNodeId`, `from_node_id` and `fromnodeid` are the same three words."""
    found = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+", name)]
    return [part for word in found for part in _unjoined(word)]


def _unjoined(word: str) -> list[str]:
    for ending in (["node", "id"], ["node"], ["id"]):
        stem = word.removesuffix("".join(ending))
        if stem != word and stem in _VOCABULARY:
            return [stem, *ending]
    return [word]


def same_name(one: str, other: str) -> bool:
    return "".join(words(one)) == "".join(words(other)) != ""


def ends(names: Sequence[str]) -> tuple[int, int] | None:
    """The columns whose names say source and target, such as `src` and `dst` or `from_id` and `to_id`."""
    split = [words(name) for name in names[:64]]
    for starts, stops in _END_WORDS:
        pairs = [
            (len(set(one) - _FILLERS), "id" not in one, source, target)
            for source, one in enumerate(split)
            if (rest := _without(one, starts)) is not None
            for target, other in enumerate(split)
            if (other_rest := _without(other, stops)) is not None
            and set(rest) - _FILLERS == set(other_rest) - _FILLERS
            and not (_TIMES | {"type", "label", "port", "lat", "lon"}) & set(rest)
        ]
        # Words such as start and end may as well be about something else, in later columns.
        if pairs and (starts.startswith(("source", "from")) or min(min(pairs)[2:]) < 2):
            return min(pairs)[2:]
    return None


def _without(name: list[str], choices: str) -> list[str] | None:
    rest = [word for word in name if word not in choices.split()]
    return rest if len(rest) == len(name) - 1 and not any(word.isdigit() for word in rest) else None


def twins(names: Sequence[str]) -> tuple[int, int] | None:
    """The first two columns named like `protein1` and `protein2`, or `u` and `v`."""
    split = [words(name) for name in names[:64]]
    for source, one in enumerate(split):
        for first, second in _ORDINALS:
            if first in one and (other := [second if word == first else word for word in one]) in split:
                return source, split.index(other)
    return None


def is_heading(name: str) -> bool:
    """Whether it is made of words that name columns, such as `user_id` or `Gene A`."""
    found = set(words(name))
    return bool(found & _VOCABULARY) and found <= _VOCABULARY | {w for pair in _ORDINALS for w in pair}


def is_kind(name: str) -> bool:
    """Whether it names a kind of node, such as `userId` or `movie`."""
    found = [_SHORT_KINDS.get(word, word) for word in words(name) if word not in _FILLERS]
    return len(found) == 1 and found[0] in _KINDS - {"category", "group"}


def is_weight(name: str) -> bool:
    return [word for word in words(re.sub(r"\(.*\)|:\w+$", "", name)) if word != "edge"] in (
        ["weight"],
        ["weights"],
    )


def is_time(name: str) -> bool:
    return bool(set(words(name)) & _TIMES)


def is_row_number(name: str) -> bool:
    """As pandas, R and Gephi name the column that only numbers the rows."""
    return bool(
        re.fullmatch(
            r"|unnamed 0|index|index level 0|null dask index|row( id)?|(edge )?id|no|nr", " ".join(words(name))
        )
    )


def different_kinds(source: str, target: str) -> bool:
    """Whether the names are of different things, such as `user_id` and `movieId`."""
    kinds = _SHORT_KINDS | {kind + "s": kind for kind in _KINDS}
    one, other = ({kinds.get(word, word) for word in words(name)} & _KINDS for name in (source, target))
    people = set(_PEOPLE.split())
    return bool(one and other and not one & other and not (one <= people and other <= people))
