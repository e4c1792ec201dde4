from harness import CHECKOUT, replace, write

from npubuild.core import document, store, yaml_cache


def with_places(value):
    if isinstance(value, dict):
        return value.where, [(with_places(key), with_places(item)) for key, item in value.items()]
    if isinstance(value, list):
        return value.where, [with_places(item) for item in value]
    return value.where, str(value)


def test_a_remembered_file_equals_the_parsed_one(tmp_path):
    for path in CHECKOUT.glob("recipes/**/*.yaml"):
        yaml_cache.load(path, tmp_path)
        assert with_places(yaml_cache.load(path, tmp_path)) == with_places(document.load(path))


def test_a_copy_that_no_longer_fits_is_not_used(tmp_path):
    path = write(tmp_path / "a.yaml", "a: 1")
    yaml_cache.load(path, tmp_path)
    assert yaml_cache.load(write(path, "a: 2"), tmp_path) == {"a": "2"}
    replace(tmp_path / "yaml.json", '"text", "2"', '"text", "3"')
    store._answers_in.cache_clear()
    assert yaml_cache.load(path, tmp_path) == {"a": "2"}


def test_only_bundled_files_are_remembered(ws, reference):
    reference.run()
    assert " yaml.reader" not in reference.run(env={"PYTHONPROFILEIMPORTTIME": "1"}).output
    ws.recipe("steps: [{name: a, run: 'true', env: {MY_TOKEN: in-a-recipe}}]")
    ws.configure(env={"OTHER_TOKEN": "in-the-settings"})
    for _ in range(2):
        ws.run("hello")
    copies = "".join(path.read_text() for path in ws.root.glob("work/.npubuild/yaml.json"))
    assert "build_torch_npu" in copies
    assert "in-a-recipe" not in copies
    assert "in-the-settings" not in copies
