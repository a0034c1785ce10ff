import copy
import random
from pathlib import Path

import pytest

from flawline.errors import SettingsError
from flawline.files.bundled import bundled
from flawline.files.settings import read_values
from flawline.files.yaml_text import new_text, with_values

PATH = Path("station.yaml")
EXAMPLES = sorted(bundled("examples").glob("[rs][ut]*/*.yaml"))
TEXTS = [
    "1",
    "010",
    "no",
    "null",
    "",
    "1 1/2 in",
    "1' 6\"",
    "a: b",
    "# x",
    "- y",
    "{",
    "a, b",
    "Säge\n2",
    "\u2028",
    "-",
    "*a",
]


def edited(text, change):
    values = read_values(PATH, text.encode())
    change(values)
    return with_values(PATH, text.encode(), values).decode()


def test_only_the_changed_value_changes():
    text = "# Top\r\ngate: {pin: 17,  delay_ms: 80}   # slow\r\n\r\n# Next\r\nname:   010\r\n"
    assert edited(text, lambda values: values["gate"].update(delay_ms="95")) == text.replace("80", "95")


def test_a_section_goes_and_comes_without_the_comments_of_its_neighbours():
    text = "a:\n  x: 1  # of x\n\n# About b\nb:\n  y: 2\n# The end"
    assert edited(text, lambda values: values.pop("a")) == "\n# About b\nb:\n  y: 2\n# The end\n"

    def add(values):
        values["b"]["z"], values["c"] = "3", {"w": ["4", "5"]}

    assert edited(text, add).endswith("b:\n  y: 2\n  z: 3\nc:\n  w: [4, 5]\n# The end\n")


def test_a_moved_item_takes_its_comments_along():
    first, second = "  - name: A  # best\n    rules: []\n", "  # Cheap\n  - name: B\n"
    assert edited(f"grades:\n{first}{second}", lambda values: values["grades"].reverse()) == f"grades:\n{second}{first}"


def test_a_change_that_an_anchor_would_spread_is_refused():
    with pytest.raises(SettingsError, match="anchors"):
        edited("a: &same {x: 1}\nb: *same\n", lambda values: values["a"].update(x="2"))


def random_value(chance, depth=0):
    kind = chance.randrange(5 if depth < 2 else 3)
    if kind == 3:
        return {chance.choice(TEXTS[:-4]) + "k": random_value(chance, depth + 1) for _ in range(chance.randrange(3))}
    return [random_value(chance, depth + 1) for _ in range(chance.randrange(3))] if kind == 4 else chance.choice(TEXTS)


def change_something(chance, values):
    keys = list(values) if isinstance(values, dict) else range(len(values))
    key, deed = chance.choice(keys) if keys else None, chance.randrange(4)
    if keys and isinstance(values[key], dict | list) and chance.random() < 0.7:
        change_something(chance, values[key])
    elif keys and deed == 0:
        del values[key]
    elif keys and deed == 1:
        values[key] = random_value(chance)
    elif isinstance(values, dict):
        values[f"new{chance.randrange(99)}"] = random_value(chance)
    else:
        chance.shuffle(values) if deed == 2 else values.insert(key or 0, random_value(chance))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_random_edits_read_back_and_keep_the_outer_comments(path):
    chance, content = random.Random(path.name), path.read_bytes()
    comments = [line for line in content.splitlines() if line.startswith(b"#")]
    values = read_values(path) | {"kept": "1"}
    for _ in range(8):
        values = copy.deepcopy(values)
        for _ in range(2):
            change_something(chance, values)
        content = with_values(path, content, values)
        assert read_values(path, content) == values
        assert [line for line in content.splitlines() if line.startswith(b"#")] == comments
    assert read_values(path, new_text(values, "New")) == values
