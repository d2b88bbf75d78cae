"""The example's rules, with stand-ins for a model and an agent, so that learning and proving rules costs nothing."""

import json

_RULES = {
    "rules/log-events.md": """\
---
paths: ["*.py"]
check: {forbid: '\\bprint\\('}
---
# Record events with log.event

The audit is built from those events, and what is printed is thrown away.
""",
    "rules/whole-cents.md": """\
---
paths: ["*.py"]
check: {forbid: '\\bfloat\\(|/ *100\\.0'}
---
# Keep prices as whole cents

Floats once left the books a cent short.
""",
    "rules/add-a-test.md": """\
---
paths: ["*.py"]
check: {touches: "tests/**"}
---
# Give each change a test
""",
}

_STUDY = """\
# Which of the rules help? The agent is a stand-in, so this costs nothing. For a real one, remove each `command`.
model: claude-sonnet-5-5
repo: shop
rules: rules
primary: rules_kept

arms:
  plain: {{command: sh agent.sh, files: {{agent.sh: stand-ins/agent.sh}}}}
  told: {{command: sh agent.sh, files: {{agent.sh: stand-ins/agent.sh}}, rules: file}}

coding:
  - id: cap-discounts
    base: {1}
    fix: {2}
    prompt: A discount of 150 % gave a customer money. It should only make the item free. Record each discount.
    grade:
      tests:
        files: {{tests/test_discount.py: fixtures/test_discount.py}}
        cmd: python3 -m unittest tests.test_discount
"""

_AGENT = """\
# A stand-in for an agent. It prints unless it is told not to, never uses floats, and never writes a test.
if grep -qs log.event AGENTS.md; then record='import log; log.event("discount")'; else record='print("discount")'; fi
sed -e "s/^    return price - .*/    $record; return price - price * min(percent, 100) \\/\\/ 100/" cart.py > new.py
mv new.py cart.py
"""

_LESSON = {
    "verdict": "new",
    "reason": "It holds for every error that the shop raises.",
    "title": "Raise ValueError, never a bare Exception",
    "why": "The web layer turns a ValueError into a message for the customer, and anything else into an error page.",
    "paths": ["*.py"],
    "forbid": r"raise Exception\b",
    "corrected_code": 'raise ValueError("the cart is empty")',
}
_MODEL = f"""\
# A stand-in for a model, with a set answer for each comment of the example.
case $(cat) in
*"1: Raise ValueError"*) cat <<'END'
{json.dumps(_LESSON)}
END
;;
*) echo '{{"verdict": "none", "reason": "It is about this one line."}}' ;;
esac
"""

_COMMENTS = [
    {
        "id": number,
        "path": "cart.py",
        "created_at": f"2026-01-0{number}T09:00:00Z",
        "author_association": "MEMBER",
        "diff_hunk": f"@@ -1,0 +1,1 @@\n+{code}",
        "body": said,
    }
    for number, (code, said) in enumerate(
        [
            ("    # an emtpy cart", "A typo."),
            ('        raise Exception("the cart is empty")', "Raise ValueError. The web layer shows only those."),
        ],
        2,
    )
]


def rules_files(commits: list[str]) -> dict[str, str]:
    stand_ins = {"stand-ins/agent.sh": _AGENT, "stand-ins/model.sh": _MODEL}
    comments = json.dumps(_COMMENTS, indent=2) + "\n"
    return {**_RULES, **stand_ins, "rules-study.yaml": _STUDY.format(*commits), "comments.json": comments}
