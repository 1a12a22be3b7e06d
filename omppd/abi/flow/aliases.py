"""Functions that a unit defines only as other names for its code."""

import re
from collections.abc import Collection, Iterable, Mapping

from omppd.abi.flow.operations import MORE_ARGUMENTS, Code, symbols_in


def with_body(symbol: str, bodies: Collection[str]) -> str:
    """A constructor or destructor for a whole object is often only another name for the one for a base."""
    if symbol not in bodies:
        for found in re.finditer(r"(?<=[CD])1(?=[EIB])|(?<=CI)1", symbol):
            if (other := f"{symbol[: found.start()]}2{symbol[found.end() :]}") in bodies:
                return other
    return symbol


def aliases_among(defines: Iterable[str], code: Code, arities: Mapping[str, int]) -> dict[str, list[str]]:
    """Each with the functions that it may stand for. `arities` counts the parameters of declared functions."""
    found = {symbol: _meanings(symbol, code, arities) for symbol in defines if symbol not in code.functions}
    return {symbol: meanings for symbol, meanings in found.items() if meanings}


def _meanings(symbol: str, code: Code, arities: Mapping[str, int]) -> list[str]:
    if (base := with_body(symbol, code.functions)) != symbol:
        return [base]
    if symbol not in arities:
        return []
    # IR has an alias among its variables, with the function as its initializer.
    if (variable := code.variables.get(symbol)) and variable.initial:
        return [each for each in symbols_in(variable.initial) if each in code.functions]
    # A dump does not say which it is. What a compiler outlines has a dot in its symbol.
    return [
        other
        for other, function in code.functions.items()
        if "." not in other and len(set(function.parameters) - {MORE_ARGUMENTS}) == arities[symbol]
    ]
