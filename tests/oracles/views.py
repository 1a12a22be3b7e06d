"""One text with three readings: the program that omppd builds, the host's twin and the device's twin."""

import re

from project import region

REAL, HOST, DEVICE = range(3)

_INNERMOST = re.compile("«([^«»]*)»")


def by_view(real, host, device):
    return f"«{real}¦{host}¦{device}»"


def in_twins(text, real=""):
    return by_view(real, text, text)


def only_real(text):
    return by_view(text, "", "")


def per_target(host, device):
    return by_view(region("device={arch(nvptx)}", device) + region("device={kind(host)}", host), host, device)


def read(text, view):
    while "«" in text:
        text = _INNERMOST.sub(lambda choice: choice[1].split("¦")[view], text)
    return text
