"""For `-fdiagnostics-format=`: the documents of several compiler runs, and omppd's own findings, as one document."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from omppd.command.arguments import Command
from omppd.support.diagnostics import NOWHERE, Diagnostic, Location, Note, Rejected
from omppd.support.documents import take_documents
from omppd.support.errors import Refusal, ToolFailed


def as_one_document(messages: Sequence[str | Diagnostic | Refusal], command: Command) -> str:
    """Text that is no document, such as the assembler's, follows it unchanged."""
    pieces = [piece for message in messages for piece in _pieces(message)]
    said = "".join(piece for piece in pieces if isinstance(piece, str))
    own = [piece for piece in pieces if isinstance(piece, Diagnostic)]
    documents, rest = take_documents(said)
    if len(documents) <= 1 and not own:
        return said
    is_sarif = "sarif" in command.values("-fdiagnostics-format=")[-1]
    merged = _sarif(documents, own) if is_sarif else _gcc_json(documents, own)
    return json.dumps(merged) + "\n" + rest.lstrip("\n")


def _pieces(message: str | Diagnostic | Refusal) -> Iterator[str | Diagnostic]:
    if isinstance(message, ToolFailed):
        yield message.text
        yield from _pieces(message.explanation or "")
    elif isinstance(message, Rejected):
        yield from message.diagnostics
    elif isinstance(message, Refusal):
        yield Diagnostic("", message.text, NOWHERE, tuple(map(Note, message.notes)))
    else:
        yield message


def _gcc_json(documents: list[Any], own: list[Diagnostic]) -> list[Any]:
    entries = [entry for document in documents if isinstance(document, list) for entry in document]
    distinct = {json.dumps(entry, sort_keys=True): entry for entry in entries}
    return [*distinct.values(), *map(_gcc_entry, own)]


def _gcc_entry(diagnostic: Diagnostic) -> dict[str, Any]:
    entry = _gcc_message(diagnostic.severity, diagnostic.text, diagnostic.location)
    notes = diagnostic.notes
    entry["children"] = [_gcc_message("note", note.text, note.location or diagnostic.location) for note in notes]
    if diagnostic.rule:
        entry["option"] = diagnostic.rule
    return entry


def _gcc_message(kind: str, text: str, place: Location) -> dict[str, Any]:
    return {"kind": kind, "message": text, "locations": [] if place == NOWHERE else [{"caret": place._asdict()}]}


def _sarif(documents: list[Any], own: list[Diagnostic]) -> dict[str, Any]:
    """Each compiler run stays a run of its own, since its results refer to its tables by index."""
    logs = [document for document in documents if isinstance(document, dict)]
    runs = [run for log in logs for run in log.get("runs", ())]
    seen = set()
    for run in runs:
        results = run.get("results", [])
        keys = [json.dumps([result.get("message"), _regions(result)]) for result in results]
        run["results"] = [result for result, key in zip(results, keys, strict=True) if key not in seen]
        seen.update(keys)
    runs = [run for run in runs if run["results"]] or runs[:1]
    if own:
        from omppd.support import sarif

        results = [sarif.result(diagnostic) for diagnostic in own]
        runs.append(
            {"tool": {"driver": {"name": "omppd"}}, "originalUriBaseIds": sarif.root_of_paths(), "results": results}
        )
    return {**(logs[0] if logs else {"version": "2.1.0"}), "runs": runs}


def _regions(result: dict[str, Any]) -> list[Any]:
    places = (place.get("physicalLocation", {}) for place in result.get("locations", ()))
    return [(place.get("artifactLocation", {}).get("uri"), place.get("region")) for place in places]
