"""Brings npubuild.po up to date with the messages in the code and the recipes, and compiles it."""

from pathlib import Path

from babel.messages.catalog import Catalog
from babel.messages.extract import extract_from_dir
from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po, write_po

from npubuild.core.messages import map_texts
from npubuild.kinds import all_kinds
from npubuild.recipe.load import load_recipes, with_translatable_texts

CHECKOUT = Path(__file__).parents[1]
PO_FILE = CHECKOUT / "src/npubuild/locale/zh_CN/LC_MESSAGES/npubuild.po"


def templates():
    found = []
    for folder in ("src", "recipes"):
        found += [text for _, _, text, _, _ in extract_from_dir(CHECKOUT / folder, keywords={"msg": (1,)})]

    def note(text):
        found.append(getattr(text, "template", ""))
        return text

    for recipe in map(with_translatable_texts, load_recipes([CHECKOUT / "recipes"], all_kinds()).values()):
        texts = [recipe.doc, *(step.doc for step in recipe.steps), *(setting.help for setting in recipe.settings)]
        map_texts([texts, recipe.summary, recipe.checks.get("required")], note)
    return sorted(set(filter(None, found)))


def translations():
    with open(PO_FILE, "rb") as file:
        return read_po(file)


if __name__ == "__main__":
    old = translations()
    new = Catalog("zh_CN", project="npubuild", header_comment="", creation_date=old.creation_date, fuzzy=False)
    new.mime_headers = old.mime_headers
    for template in templates():
        new.add(template, old[template].string if template in old else "").flags.clear()
    with open(PO_FILE, "wb") as file:
        write_po(file, new, width=None)
    with open(PO_FILE.with_suffix(".mo"), "wb") as file:
        write_mo(file, new)
