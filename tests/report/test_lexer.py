import re

from hypothesis import given
from pygments.token import Error, Keyword, Name, Operator

from dtdsl.language.printer import print_model
from dtdsl.report.lexer import RuleLexer, for_terminal
from tests.strategies import models


def kinds(text, word):
    return [kind for _, kind, part in RuleLexer().get_tokens_unprocessed(text) if part == word]


@given(models())
def test_every_printed_model_lexes_whole_and_without_errors(model):
    text = print_model(model)
    tokens = list(RuleLexer().get_tokens_unprocessed(text))
    assert "".join(part for _, _, part in tokens) == text
    assert Error not in {kind for _, kind, _ in tokens}


def test_unreserved_words_are_keywords_only_in_their_places():
    text = "input number: number\nif count > count(learn) or order is missing -> learn\n"
    assert kinds(text, "number") == [Name, Keyword.Type]
    assert kinds(text, "count") == [Name, Name.Builtin]
    assert kinds(text, "learn") == [Name, Keyword.Constant]
    assert kinds(text, "order") == [Name]
    assert kinds(text, "missing") == [Operator.Word]


def test_the_terminal_gets_colour_and_no_control_character_from_the_text():
    shown = for_terminal('if `a\x1b[2J` -> "x"  # \x07\n')
    assert "\x1b[34mif" in shown
    assert re.sub(r"\x1b\[[0-9;]*m", "", shown) == 'if `a\\x1b[2J` -> "x"  # \\x07\n'
