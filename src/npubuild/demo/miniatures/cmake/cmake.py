#!@PYTHON@ -IS
"""A stand-in for CMake 3.18.4. It knows the few commands that the miniature's CMakeLists.txt uses."""

import glob
import json
import os
import re
import shlex
import shutil
import sys

TLS = False


def download(script):
    import contextlib
    import urllib.request

    with open(script) as file, contextlib.suppress(OSError):
        if TLS:
            urllib.request.urlopen(file.read().split()[1], timeout=5)


def write_if_changed(path, text):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "a+", errors="surrogateescape") as file:
        file.seek(0)
        if file.read() == text:
            return
    with open(f"{path}.tmp", "w", errors="surrogateescape") as file:
        file.write(text)
    os.replace(f"{path}.tmp", path)


def read_cache(words):
    """Trap: what was defined once stays defined, the compiler included."""
    cache = {"CXX": os.environ.get("CXX", "c++"), "FLAGS": os.environ.get("CXXFLAGS", "")}
    if os.path.exists("CMakeCache.txt"):
        with open("CMakeCache.txt") as file:
            cache = json.load(file)
    cache.update(word[2:].split("=", 1) for word in words if word.startswith("-D"))
    write_if_changed("CMakeCache.txt", json.dumps(cache))
    return cache


def calls_in(path, values):
    """Each command that is not switched off, with its words."""
    with open(path) as file:
        calls = re.findall(r"^\s*(\w+)\((.*?)\)$", file.read(), re.MULTILINE | re.DOTALL)
    active = True
    for name, text in calls:
        words = re.sub(r"\$\{(\w+)\}", lambda found: values.get(found[1], ""), text).split()
        if name in ("if", "endif"):
            active = name == "endif" or words[1] in values
        elif active and name == "find_package":
            values["CMAKE_CURRENT_LIST_DIR"] = folder = values[f"{words[0]}_DIR"]
            yield from calls_in(f"{folder}/{words[0]}Config.cmake", values)
        elif active:
            yield name, words


def interpret(source, values):
    flags, targets = [], {}
    for name, words in calls_in(f"{source}/CMakeLists.txt", values):
        if name == "set":
            values[words[0]] = " ".join(words[1:])
        elif name == "file":
            found = (path for each in words[2:] for path in glob.glob(os.path.join(source, each)))
            values[words[1]] = " ".join(sorted(found))
        elif name in ("include_directories", "add_definitions", "add_compile_options"):
            flags += [f"-I{word}" if name == "include_directories" else word for word in words]
        elif name == "add_library":
            targets[words[0]] = compiled_target(source, words[1], words[2:])
        elif name == "add_executable":
            targets[words[0]] = compiled_target(source, "PROGRAM", words[1:])
        elif name == "add_custom_target":
            targets[words[0]] = {"command": " ".join(words[words.index("COMMAND") + 1 :]), "after": []}
        elif name in ("target_link_libraries", "add_dependencies"):
            targets[words[0]]["links" if name == "target_link_libraries" else "after"] += words[1:]
    return flags, targets


def compiled_target(source, kind, words):
    borrowed = re.findall(r"\$<TARGET_OBJECTS:(\w+)>", " ".join(words))
    sources = [os.path.join(source, word) for word in words if not word.startswith("$<")]
    return {"kind": kind, "sources": sources, "borrowed": borrowed, "links": [], "after": list(borrowed)}


def objects_of(name, targets, values):
    paths = (os.path.relpath(path, values["PROJECT_SOURCE_DIR"]) for path in targets[name]["sources"])
    return [f"CMakeFiles/{name}.dir/{path}.o" for path in paths]


def link_rules(name, targets, values):
    """An OBJECT library has no link command."""
    target, folder = targets[name], f"CMakeFiles/{name}.dir"
    objects = [made for each in (name, *target["borrowed"]) for made in objects_of(each, targets, values)]
    if target["kind"] == "OBJECT":
        return f"{folder}/build: {' '.join(objects)}\n"
    if target["kind"] == "PROGRAM":
        product, options = name, ""
    else:
        product, options = f"{values['CMAKE_LIBRARY_OUTPUT_DIRECTORY']}/lib{name}.so", "-shared "
    link = f"{values['CXX']} {options}-o {product} {' '.join(objects + target['links'])}"
    write_if_changed(f"{folder}/link.txt", link)
    files = [word for word in target["links"] if word.startswith("/")]
    return f"{folder}/build: {product}\n{product}: {' '.join(objects + files)} {folder}/link.txt\n\t{link}\n"


def compile_rules(name, targets, compile_line, values, commands):
    target, folder, objects = targets[name], f"CMakeFiles/{name}.dir", objects_of(name, targets, values)
    write_if_changed(f"{folder}/flags.make", f"# {compile_line}\n")
    rules = f"{folder}/depend:\n\t@:\n%.h:;\n"
    for number, (path, made) in enumerate(zip(target["sources"], objects, strict=True), 1):
        os.makedirs(os.path.dirname(made), exist_ok=True)
        commands.append({"directory": os.getcwd(), "command": f"{compile_line} -o {made} -c {path}", "file": path})
        say = f"@echo '[{100 * number // len(objects):3}%] Building CXX object {made}'"
        rules += (
            f"{made}: {path} {folder}/flags.make\n\t{say}\n\t@{compile_line} -MD -MF {made}.d -o {made} -c {path}\n"
        )
        rules += f"-include {made}.d\n"
    return rules


def answer_file_api(targets):
    """Like the real one, it answers only a query, and does not say which targets belong to `all`."""
    if not os.path.exists(".cmake/api/v1/query/codemodel-v2"):
        return
    listed = [{"name": name, "id": f"{name}::@0", "jsonFile": f"target-{name}.json"} for name in sorted(targets)]
    files = {
        "index-0.json": {"reply": {"codemodel-v2": {"jsonFile": "codemodel-v2.json"}}},
        "codemodel-v2.json": {"configurations": [{"targets": listed}]},
    }
    for name, target in targets.items():
        needed = [{"id": f"{other}::@0"} for other in target["after"]]
        files[f"target-{name}.json"] = {"name": name, "paths": {"build": "."}, "dependencies": needed}
    for name, content in files.items():
        write_if_changed(f".cmake/api/v1/reply/{name}", json.dumps(content))


def configure(source, *words):
    values = {**read_cache(words), "PROJECT_SOURCE_DIR": source, **{f"ENV{{{name}}}": "" for name in os.environ}}
    flags, targets = interpret(source, values)
    optimise = {"Debug": "-g", "RelWithDebInfo": "-O2 -g"}.get(values["CMAKE_BUILD_TYPE"], "-O2")
    for_make = values.get("CMAKE_CXX_FLAGS", "").strip('"').replace('\\"', '"')
    compile_line = f"{values['CXX']} {values['FLAGS']}{for_make} {shlex.join(flags)} {optimise} -fPIC -std=c++17"
    makefile, order, commands = "all:\n\t@$(MAKE) --no-print-directory -f CMakeFiles/Makefile2 all\n", "", []
    for name, target in targets.items():
        folder = f"CMakeFiles/{name}.dir"
        if "command" in target:
            rules = f"{folder}/build:\n\t{target['command']}\n"
        else:
            rules = link_rules(name, targets, values) + compile_rules(name, targets, compile_line, values, commands)
        write_if_changed(f"{folder}/build.make", rules)
        make = f"\t@$(MAKE) --no-print-directory -f {folder}/build.make {folder}/build\n"
        order += f"all: {folder}/all\n"
        order += "".join(f"{folder}/all: CMakeFiles/{other}.dir/all\n" for other in target["after"])
        order += f"{folder}/all:\n{make}"
        makefile += f"{name}/fast:\n{make}"
    write_if_changed("CMakeFiles/Makefile2", order)
    write_if_changed("Makefile", makefile)
    answer_file_api(targets)
    if os.environ.get("CMAKE_EXPORT_COMPILE_COMMANDS"):
        write_if_changed("compile_commands.json", json.dumps(commands))
    print("-- Configuring done")


if sys.argv[1] == "--version":
    print("cmake version 3.18.4-demo")
elif sys.argv[1] == "--build":  # Trap: it prefers gmake to make.
    os.chdir(sys.argv[2])
    os.execvp("gmake" if shutil.which("gmake") else "make", ["make", *sys.argv[4:]])
elif sys.argv[1] == "-P":
    download(sys.argv[2])
else:
    configure(*sys.argv[1:])
