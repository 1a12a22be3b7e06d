"""Line markers that name files and bring no text. ccache learns from them what a result depends on."""

from collections.abc import Iterable

from omppd.support.text import Marker


def dependency_markers(source: str, files: Iterable[str]) -> str:
    back = Marker(1, source, returns=True)
    return f"{Marker(1, source)}\n" + "".join(f"{Marker(1, file, enters=True)}\n{back}\n" for file in files)
