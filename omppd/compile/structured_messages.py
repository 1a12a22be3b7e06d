"""Diagnostics as JSON or SARIF: the documents of several compiler runs, and omppd's own messages, made into one."""

import json
import re
from typing import Any

from omppd.build.documents import take_documents
from omppd.command.arguments import Command

_OWN = re.compile(
    r"^(?:omppd|(?P<file>.+?):(?P<line>\d+):(?P<column>\d+)): (?P<kind>error|warning|note): "
    r"(?P<message>.*?)(?: \[(?P<rule>[a-z-]+)\])?\n",
    re.MULTILINE,
)


def as_one_document(said: str, command: Command) -> str:
    """What is neither a document nor one of omppd's messages, such as the assembler's, follows as it is."""
    documents, rest = take_documents(said)
    own = [found.groupdict() for found in _OWN.finditer(rest)]
    if len(documents) <= 1 and not own:
        return said
    is_sarif = any("sarif" in word for word in command.values("-fdiagnostics-format="))
    merged = _sarif(documents, own) if is_sarif else _gcc_json(documents, own)
    return json.dumps(merged) + "\n" + _OWN.sub("", rest).lstrip("\n")


def _distinct(entries: list[Any]) -> list[Any]:
    return list({json.dumps(entry, sort_keys=True): entry for entry in entries}.values())


def _gcc_json(documents: list[Any], own: list[dict[str, str]]) -> list[Any]:
    entries = _distinct([entry for document in documents if isinstance(document, list) for entry in document])
    parent: dict[str, Any] | None = None
    for found in own:
        places = [{"caret": {"file": found["file"], **_position(found, "line", "column")}}] if found["file"] else []
        entry: dict[str, Any] = {"kind": found["kind"], "message": found["message"], "locations": places}
        if found["kind"] == "note" and parent:
            parent["children"].append(entry)
        else:
            parent = entry | {"children": []} | ({"option": found["rule"]} if found["rule"] else {})
            entries.append(parent)
    return entries


def _position(found: dict[str, str], line_key: str, column_key: str) -> dict[str, int]:
    return {line_key: int(found["line"]), column_key: int(found["column"])}


def _sarif(documents: list[Any], own: list[dict[str, str]]) -> dict[str, Any]:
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
        runs.append({"tool": {"driver": {"name": "omppd"}}, "results": list(map(_sarif_result, own))})
    return {**(logs[0] if logs else {"version": "2.1.0"}), "runs": runs}


def _regions(result: dict[str, Any]) -> list[Any]:
    places = (place.get("physicalLocation", {}) for place in result.get("locations", ()))
    return [(place.get("artifactLocation", {}).get("uri"), place.get("region")) for place in places]


def _sarif_result(found: dict[str, str]) -> dict[str, Any]:
    result: dict[str, Any] = {"level": found["kind"], "message": {"text": found["message"]}}
    if found["rule"]:
        result["ruleId"] = found["rule"]
    if found["file"]:
        place = {"artifactLocation": {"uri": found["file"]}, "region": _position(found, "startLine", "startColumn")}
        result["locations"] = [{"physicalLocation": place}]
    return result
