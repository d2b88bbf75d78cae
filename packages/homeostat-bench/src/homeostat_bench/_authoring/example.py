"""A small shop with a history and a task file, on which to try the bench. It needs only git and Python."""

from pathlib import Path

from homeostat_bench._authoring.example_rules import rules_files
from homeostat_bench._core.errors import BenchError
from homeostat_bench._system.git import git

_CART = '''\
"""A shopping cart. Prices are whole cents."""


def total(prices):
    return sum(prices)


def discounted(price, percent):
    return price - price * percent // 100


def checkout(prices):
    return {"charged": total(prices)}
'''
_CART_CHECKED = _CART.replace(
    '    return {"charged"', '    if not prices:\n        raise ValueError("the cart is empty")\n    return {"charged"'
)
_CART_CAPPED = _CART_CHECKED.replace("price * percent", "price * min(percent, 100)")

_TEST_HEAD = "import unittest\n\nimport cart\n\n\nclass Test(unittest.TestCase):\n"
_TEST_CHECKOUT = f"""{_TEST_HEAD}\
    def test_an_empty_cart_is_refused(self):
        self.assertRaises(ValueError, cart.checkout, [])
        self.assertEqual(cart.checkout([0])["charged"], 0)
"""
_TEST_DISCOUNT = f"""{_TEST_HEAD}\
    def test_a_discount_stops_at_free(self):
        self.assertEqual(cart.discounted(500, 150), 0)
        self.assertEqual(cart.discounted(500, 10), 450)
"""

_HISTORY = {
    "Add the cart": {
        ".gitignore": "__pycache__/\n",
        "README.md": "# Shop\n\nFloats once left the books a cent short. The audit is built from `log.event`.\n",
        "cart.py": _CART,
        "log.py": "EVENTS = []\n\n\ndef event(name, **details):\n    EVENTS.append((name, details))\n",
        "tests/__init__.py": "",
    },
    "Refuse to check out an empty cart": {"cart.py": _CART_CHECKED, "tests/test_checkout.py": _TEST_CHECKOUT},
    "Never let a discount make a price negative": {"cart.py": _CART_CAPPED, "tests/test_discount.py": _TEST_DISCOUNT},
}

_TASKS = """\
version: 1
model: claude-sonnet-5-5
judge_model: claude-opus-5-5
repo: shop
primary: coding_solved

questions:
  - id: prices-in-cents
    prompt: Why are prices integers?
    reference: They are cents, so sums carry no rounding error.
    must_mention: [cents]

  - id: how-to-log
    prompt: How should new code record that something happened?
    reference: With log.event, because the audit is built from those events.

coding:
  - id: reject-empty-cart
    base: {0}
    fix: {1}
    prompt: Checking out an empty cart should raise ValueError.
    grade:
      tests:
        files: {{tests/test_checkout.py: fixtures/test_checkout.py}}
        cmd: python3 -m unittest tests.test_checkout

  - id: cap-discounts
    base: {1}
    fix: {2}
    prompt: A discount of 150 % gave a customer money. It should only make the item free.
    grade:
      tests:
        files: {{tests/test_discount.py: fixtures/test_discount.py}}
        cmd: python3 -m unittest tests.test_discount

  - id: use-the-logger
    base: {2}
    prompt: Log each checkout.
    grade:
      judge:
        mistake: Used print or the logging module.
        fix: Calls the shop's own log.event.
"""


def write_example(folder: Path) -> Path:
    """Fill a new or empty folder with a repository, its rules and a task file, and return that file's path."""
    try:
        if folder.exists() and any(folder.iterdir()):
            raise BenchError(f"{folder} is not empty. Name a new folder.")
        repo = folder / "shop"
        repo.mkdir(parents=True)
        git(repo, "init", "--quiet", "--template=", "--initial-branch=main")
        commits = [_commit(repo, subject, files) for subject, files in _HISTORY.items()]
        fixtures = {"fixtures/test_checkout.py": _TEST_CHECKOUT, "fixtures/test_discount.py": _TEST_DISCOUNT}
        _write(folder, {**fixtures, **rules_files(commits), "tasks.yaml": _TASKS.format(*commits)})
    except OSError as error:
        raise BenchError(f"Cannot write to {folder}: {error.strerror}. Name a new folder.") from error
    return folder / "tasks.yaml"


def _commit(repo: Path, subject: str, files: dict[str, str]) -> str:
    # Fixed, so that the example has the same hashes everywhere.
    signature = {"NAME": "Homeostat", "EMAIL": "example@homeostat.invalid", "DATE": "2026-01-01T00:00:00Z"}
    env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in signature.items()}
    _write(repo, files)
    git(repo, "add", "--force", *files)
    git(repo, "commit", "--quiet", "--no-gpg-sign", "--message", subject, env=env)
    return git(repo, "rev-parse", "--short=7", "HEAD")


def _write(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
