"""Equal fingerprints spare the link a comparison, so they must mean equal types."""

from omppd.abi.fingerprints import fingerprints
from omppd.abi.types import Member, Type, Types


def ring(count, widened=None, padding=0):
    """Structs that each point to the next, behind some unrelated types. Gives the fingerprint of each."""
    types = Types()
    for _ in range(padding):
        types.add(Type("bool", "bool", 1))
    narrow, wide = types.add(Type("signed", "int", 4)), types.add(Type("signed", "long", 8))
    first = len(types.entries)
    for n in range(count):
        members = (Member("next", first + 2 * n + 1, 0), Member("v", wide if n == widened else narrow, 64))
        types.add(Type("struct", f"s{n}", 16, members=members))
        types.add(Type("pointer", size=8, target=first + 2 * ((n + 1) % count)))
    roots = [first + 2 * n for n in range(count)]
    found = fingerprints(types, roots[::-1] if padding else roots)
    return [found[root] for root in roots]


def test_they_depend_on_the_types_alone():
    assert ring(5000) == ring(5000, padding=3)


def test_a_difference_shows_in_every_type_that_reaches_it():
    assert len({*ring(50), *ring(50, widened=7), *ring(50, widened=8)}) == 150


def test_a_definition_has_the_fingerprint_of_its_declaration():
    types = Types()
    number = types.add(Type("signed", "int", 4))
    roots = [types.add(Type("function", length=1, members=(Member(name, number, 0),))) for name in ("", "count")]
    found = fingerprints(types, roots)
    assert found[roots[0]] == found[roots[1]]
