"""Builds and serves Clang's precompiled headers. `header_plan.py` says which source gets which.

Sources with the same flags have one folder. It holds their plan, and a folder for each base with that base's layers.
"""

import os
import re
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from npubuild.core import store
from npubuild.core.files import empty_folder, fingerprint, remove, write_atomically
from npubuild.incremental.dev.clang import PRECOMPILE
from npubuild.incremental.dev.header_plan import Choice, openings_of, plan_headers, shared_openings
from npubuild.incremental.dev.includes import IncludeGraph, Preamble, preamble_of
from npubuild.incremental.objects.arguments import DATE_VARIABLE, DEBUG_FLAGS, CompilerArguments
from npubuild.incremental.objects.database import read_database
from npubuild.incremental.objects.pch import (
    PrecompiledHeader,
    can_use_header,
    own_macro_file,
    without_own_macros,
    write_macro_file,
)
from npubuild.incremental.tracing.observations import Observations, decode, encode
from npubuild.incremental.tracing.watcher import Invocation, Watcher, run_untraced

# The folders of this many sets of flags are kept.
_MAX_PLANS = 16
_DEFINITION = re.compile(rb"\n#(define|undef) ([\w$]+)(.*)")
_END_OF_FIRST = "npubuild_has_included_all_once"


@dataclass
class _PlanFile:
    inputs: dict[str, str]
    headers: list[Choice]
    # For each preamble, the index of its choice.
    choices: list[tuple[Preamble, int]]


@dataclass
class _HeaderFile:
    inputs: dict[str, str]
    # Of the precompiled file. If that is missing, Clang has refused the header.
    fingerprint: str
    lost_macros: list[str]


class _Plan(NamedTuple):
    inputs: Observations
    choices: dict[Preamble, Choice]

    def choice_for(self, preamble: Preamble) -> Choice | None:
        """Find a preamble's choice. A new preamble can use that of one with which it begins."""
        known = (self.choices[each] for each in (preamble, *openings_of(preamble)) if each in self.choices)
        return next(known, None)


class _Header(NamedTuple):
    path: Path
    inputs: Observations
    fingerprint: str
    # The macros that a source must be given again after this header, each as NAME BODY.
    lost_macros: Sequence[str] = ()

    @property
    def compiled(self) -> Path:
        return self.path.with_suffix(".pch")


class SharedHeaders:
    def __init__(self, folder: Path, watcher: Watcher, salt: str) -> None:
        self._folder, self._watcher, self._disk, self._salt = folder, watcher, watcher.disk, salt
        self._mutex = threading.Lock()
        # A job waits while another one makes what it needs: that is sooner than a compile without it.
        self._locks: dict[Path, threading.Lock] = defaultdict(threading.Lock)
        self._plans: dict[Path, _Plan] = {}
        self._headers: dict[Path, _Header] = {}
        # The plans and headers that were up to date when they were last checked.
        self._checked = set[Path]()
        # The compile time of each header that this build has made.
        self.seconds: dict[Path, float] = {}

    def get(self, command: Invocation) -> PrecompiledHeader | None:
        """Return the header for a compile by Clang. Build it first if it is missing or stale."""
        template, folder, choice = self._choose(command)
        base = self._current(template, self._place_of(folder, choice.base), choice.base, None)
        layer = None
        if choice.layer and (base or not choice.base):
            layer = self._current(template, self._place_of(folder, *choice), choice.layer, base)
        if not (header := layer or base):
            return None
        argv, own_macros = without_own_macros(command.argv)
        added = _using(header)
        if header.lost_macros:
            lines = [f"#define {macro}" for macro in header.lost_macros]
            added += ["-include", str(write_macro_file(lines, header.path.parent, self._disk))]
        if own_macros:
            added += ["-include", str(own_macro_file(own_macros, header.path.parent, self._disk))]
        return PrecompiledHeader(folder, header.inputs, [*added, *argv[1:]])

    def check_again(self) -> None:
        """Check each header before its next use. Call this whenever a command may have changed the tree."""
        self._checked.clear()

    def includes_for(self, command: Invocation) -> Preamble:
        """Return the lines of a compile's header, which is not built for this."""
        choice = self._choose(command)[2]
        return (*choice.base, *choice.layer)

    def _choose(self, command: Invocation) -> tuple[Invocation, Path, Choice]:
        """Return the command for a compile's headers, their folder, and the choice among them."""
        arguments = CompilerArguments(without_own_macros(command.argv)[0])
        # A header without debug data also serves a file of debug_files=.
        flags = [word for word in arguments.flags if word not in DEBUG_FLAGS]
        template = command._replace(argv=[*flags, "-O0"])
        folder = self._folder / self._disk.hash_text("\0".join([self._salt, f"{command.cwd}/", *flags]))
        if not can_use_header(arguments.source, flags) or not os.path.isfile(arguments.source):
            return template, folder, Choice()
        preamble = preamble_of(arguments.source)
        with self._lock(folder):
            plan = self._plans.get(folder) or _load_plan(folder)
            is_current = plan and (folder in self._checked or self._disk.all_match(plan.inputs, command.env))
            choice = plan.choice_for(preamble) if plan and is_current else None
            if not plan or choice is None:
                plan = self._make_plan(template, folder, arguments.source)
                choice = plan.choices.setdefault(preamble, Choice())
            self._plans[folder] = plan
            self._checked.add(folder)
        return template, folder, choice

    def _make_plan(self, template: Invocation, folder: Path, source: str) -> _Plan:
        preambles = [preamble_of(each) for each in _sources_like(source, Path(template.cwd), Path(self._disk.tree))]
        if len(preambles) < 2:
            return _Plan({}, {})
        scanned = list(dict.fromkeys([*shared_openings(preambles), *preambles]))
        graph = IncludeGraph(scanned, template, self._watcher, empty_folder(folder / "scan"))
        plan = _Plan(graph.inputs, plan_headers(preambles, graph))
        headers = list(dict.fromkeys(plan.choices.values()))
        choices = [(preamble, headers.index(choice)) for preamble, choice in plan.choices.items()]
        store.save(folder / "plan.json", _PlanFile(encode(plan.inputs), headers, choices), indent=None)
        wanted = {self._place_of(folder, *each[:length]) for each in headers for length in (1, 2)}
        with self._mutex:
            wanted.update(*((place, place.parent) for place in self._locks))  # another job may be using one of these
            for unused in {*folder.glob("*/"), *folder.glob("*/*/")} - wanted:
                if unused.is_dir():
                    remove(unused)
            for old in sorted(self._folder.glob("*/plan.json"), key=os.path.getmtime)[:-_MAX_PLANS]:
                if old.parent not in self._locks:
                    remove(old.parent)
        return plan

    def _place_of(self, folder: Path, *levels: Preamble) -> Path:
        return folder.joinpath(*(self._disk.hash_text("\n".join(lines)) for lines in levels))

    def _lock(self, path: Path) -> threading.Lock:
        with self._mutex:
            return self._locks[path]

    def _current(self, template: Invocation, place: Path, lines: Preamble, base: _Header | None) -> _Header | None:
        """Return a header that is up to date, or None if Clang refuses it."""
        if not lines:
            return None
        with self._lock(place):
            header = self._headers.get(place) or _load_header(place)
            is_current = header and (place in self._checked or self._disk.all_match(header.inputs, template.env))
            if not header or not is_current or fingerprint(header.compiled) != header.fingerprint:
                header = self._build(template, place, lines, base)
            self._headers[place] = header
            self._checked.add(place)
        return header if header.compiled.exists() else None

    def _build(self, template: Invocation, place: Path, lines: Preamble, base: _Header | None) -> _Header:
        began, header = time.monotonic(), _Header(empty_folder(place) / "shared.h", {}, "")  # its layers go too
        text = "".join(f"{line}\n" for line in lines)
        write_atomically(header.path, text)
        argv = [*template.argv, *(_using(base) if base else ()), "-Wfatal-errors", *PRECOMPILE, str(header.path)]
        done = self._watcher.run(template._replace(argv=[*argv, "-o", str(header.compiled)]))
        if done.status or done.trace.untraced or not _is_guarded(template, text, place):
            remove(header.compiled)
        else:
            header = header._replace(lost_macros=_lost_macros(template, header) if base else [])
            self.seconds[header.compiled] = time.monotonic() - began
        inputs = (base.inputs if base else {}) | done.trace.inputs
        inputs |= self._disk.variables(done.trace.variables - {DATE_VARIABLE}, template.env)
        header = header._replace(inputs=inputs, fingerprint=fingerprint(header.compiled))
        if header.compiled.exists():  # a failure may have been a lack of memory, so the next build tries again
            stored = _HeaderFile(encode(inputs), header.fingerprint, list(header.lost_macros))
            store.save(place / "header.json", stored, indent=None)
        return header


def _using(header: _Header) -> list[str]:
    # npubuild has checked the header's inputs by their content. Clang would go by their sizes.
    return ["-include-pch", str(header.compiled), "-Xclang", "-fno-validate-pch"]


def _load_plan(folder: Path) -> _Plan | None:
    if not (stored := store.load_as(folder / "plan.json", _PlanFile)):
        return None
    return _Plan(decode(stored.inputs), {preamble: stored.headers[index] for preamble, index in stored.choices})


def _load_header(place: Path) -> _Header | None:
    stored = store.load_as(place / "header.json", _HeaderFile)
    return (
        _Header(place / "shared.h", decode(stored.inputs), stored.fingerprint, stored.lost_macros) if stored else None
    )


def _sources_like(source: str, folder: Path, tree: Path) -> list[str]:
    """List the sources that CMake compiles with the same flags. A nested build has a list of its own."""
    for build in (each for each in (folder, *folder.parents) if each.is_relative_to(tree)):
        if entries := [entry for entry in read_database(build) if entry["directory"] == str(folder)]:
            flags = [entry["command"].rpartition(" -o ")[0] for entry in entries]
            own = {text for text, entry in zip(flags, entries, strict=True) if entry["file"] == source}
            alike = {entry["file"] for text, entry in zip(flags, entries, strict=True) if text in own}
            return sorted(filter(os.path.isfile, alike))
    return []


def _is_guarded(template: Invocation, text: str, folder: Path) -> bool:
    """Tell whether including the same files again adds no code and changes no macro. The source does that."""
    write_atomically(folder / "twice.cpp", f"{text}{_END_OF_FIRST}\n{text}")
    argv = [*template.argv, "-E", "-P", "-dD", str(folder / "twice.cpp")]
    status, output, _ = run_untraced(template._replace(argv=argv))
    first, _, again = output.rpartition(_END_OF_FIRST.encode())
    macros = {name: (verb, body) for verb, name, body in _DEFINITION.findall(first)}
    macros_again = {name: (verb, body) for verb, name, body in _DEFINITION.findall(again)}
    return not status and not re.search(rb"(?m)^[ \t]*[^\s#]", again) and macros_again.items() <= macros.items()


def _lost_macros(template: Invocation, layer: _Header) -> list[str]:
    """Find the base's macros that a layer lacks. Clang loses a macro if the layer declares something of that name."""
    listing = run_untraced(template._replace(argv=[*template.argv, "-E", "-dM", "-x", "c++", str(layer.path)])).output
    macros = {name: name + body for name, body in re.findall(r"(?m)^#define ([\w$]+)(.*)", os.fsdecode(listing))}
    probe = layer.path.with_name("probe.cpp")
    write_atomically(probe, "".join(f"#ifndef {name}\n#error lost {name}\n#endif\n" for name in macros))
    argv = [*template.argv, *_using(layer), "-fsyntax-only", "-ferror-limit=0", str(probe)]
    lost = re.findall(r"#error lost ([\w$]+)", os.fsdecode(run_untraced(template._replace(argv=argv)).output))
    return [macros[name] for name in dict.fromkeys(lost)]
