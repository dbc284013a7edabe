"""Trees to draw: a small one, one full of markup, and large ones of three shapes."""

import dtdsl
from dtdsl import ast

TENNIS = """\
input outlook: "overcast", "rainy", "sunny"
output play: "no", "yes"
on unknown: weigh

if outlook = "overcast" -> "yes" {"yes": 4}
elif outlook = "rainy":
    if windy -> "no" {"no": 2}
    else -> "yes" {"yes": 3}
else:
    if humidity <= 80 -> "yes" {"yes": 2}
    else -> "no" {"no": 3}
"""
HOSTILE = [
    *["<script>alert(1)</script>", "<img src=x onerror=f()>", "</svg></style>", "]]><!--"],
    *["$x^2$", "$$x^2$$", "$$$", "[bold]", "`**b**`", "_a_", "1. x", "{{7*7}}", "%%{init:{}}%%"],
    *["a,b", "it's", 'x"y', "<5", "two\nlines", "\\N \\", "&amp; #35;", "fa:fa-car", "größe"],
]


def hostile():
    """Each hostile text as a name, a level and a label."""
    branches = [
        ast.Branch(ast.Compare(ast.Name(text), "=", ast.Literal(text)), ast.Leaf(text, text))
        for text in HOSTILE
    ]
    return dtdsl.Tree(ast.Model(ast.Decision(tuple(branches))))


def _leaf(at):
    return ast.Leaf("ab"[at % 2], counts=(("a", 3 - at % 2 * 2), ("b", 2)))


def _below(at):
    return ast.Compare(ast.Name("x"), "<", ast.Literal(at))


def _split(at, low, high):
    return ast.Decision((ast.Branch(_below(at), low), ast.Branch(None, high)))


def balanced(leaves):
    def block(first, end):
        middle = (first + end) // 2
        if middle == first:
            return _leaf(first)
        return _split(middle, block(first, middle), block(middle, end))

    return dtdsl.Tree(ast.Model(block(0, leaves)))


def chain(depth):
    body = _leaf(0)
    for at in range(1, depth + 1):
        body = _split(at, body, _leaf(at))
    return dtdsl.Tree(ast.Model(body))


def rule_list(length):
    branches = tuple(ast.Branch(_below(at), _leaf(at)) for at in range(length))
    return dtdsl.Tree(ast.Model(ast.Decision(branches)))
