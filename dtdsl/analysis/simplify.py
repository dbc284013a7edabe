"""A smaller model that gives every row the same decision, missing values included."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from dtdsl.analysis.budget import TOO_MUCH_WORK, OutOfReach
from dtdsl.analysis.comparing import Comparer
from dtdsl.analysis.findings import statements
from dtdsl.analysis.joining import Branches, Joiner, as_block, with_comments
from dtdsl.analysis.lint import needed_names
from dtdsl.analysis.phrases import ALWAYS, NEVER
from dtdsl.analysis.rewriting import Kept, Rewriter, size
from dtdsl.analysis.routes import all_branches
from dtdsl.analysis.solver import EVERY_ROW, Solver, State
from dtdsl.analysis.space import Space
from dtdsl.diagnostics import DtdslError, notify
from dtdsl.engine.interpreter import leaf_probabilities
from dtdsl.language import nodes as n
from dtdsl.language import walk
from dtdsl.language.typecheck import Checked, typecheck
from dtdsl.language.values import BOOLEAN, show_value


def simplify(checked: Checked) -> n.Model:
    simplifier, model = _Simplifier(checked), checked.model
    with suppress(OutOfReach):
        model = replace(model, lets=tuple(map(simplifier.let, model.lets)))
        while (body := simplifier.once(model.body)) != model.body:
            model = replace(model, body=body)
    if simplifier.ran_out:
        notify("could-not-decide", f"the tree may simplify further: {TOO_MUCH_WORK}")

    elif simplifier.spared:
        message = "this rule never fires, but it stays: rows with missing values may depend on it"
        notify("dead-rule-kept", message, simplifier.spared[0].span)

    simpler = _whole_again(_with_header(model, checked.model), checked)
    for name, view in simplifier.model.views.items():
        left = view.lookalikes & set(simpler.compared_texts.get(name, ()))
        if left and left != view.lookalikes:
            texts = ", ".join(map(show_value, sorted(view.lookalikes)))
            message = (
                f"nothing is changed, since without some of {texts} a cell would match another"
            )
            notify("misspelt-level", message, hint=f"declare the levels of `{name}`")
            return checked.model
    if lost := [show_value(label) for label in checked.classes if label not in simpler.classes]:
        notify("class-dropped", f"no leaf is left that gives {', '.join(lost)}")
    if simplifier.joiner.blended:
        notify("probabilities-change", "every decision is kept, but some probabilities change")
    elif _may_blend(checked) and simplifier.is_reshaped(simpler.model.body):
        message = "every decision is kept, but rows with missing values may get other probabilities"
        notify("probabilities-change", message)
    return simpler.model


class _Simplifier:
    def __init__(self, checked: Checked) -> None:
        space = Space([checked])
        self._checked, self.model, self._policy = checked, space.models[0], checked.model.policy
        self._solver, self._prover = Solver(space), Solver(space)  # each with a budget of its own
        self._comparer = Comparer(self._prover, self.model, self.model)
        self._rewriter = Rewriter(self._solver, self.model)
        self._kept = Kept(false=self._policy != "skip")
        self._all_known = space.all_known()
        self._around: list[tuple[Branches, int]] = []  # the way down to the block in hand
        self.spared: list[n.Branch] = []  # dead rules that could not go
        self.joiner = Joiner(self._solver, self.model, self._changes_no_decision)

    @property
    def ran_out(self) -> bool:
        return self._solver.budget.is_used_up or self._prover.budget.is_used_up

    def is_reshaped(self, body: n.Block) -> bool:
        summary = self._comparer.old.summary
        return summary(body).shape != summary(self._checked.model.body).shape

    def let(self, let: n.Let) -> n.Let:
        if self._checked.types[let.name] != BOOLEAN:
            return let
        return replace(let, expression=self._rewriter.shortened(let.expression, EVERY_ROW, Kept()))

    def once(self, body: n.Block) -> n.Block:
        self.spared.clear()
        return walk.unwind(self._block(body, EVERY_ROW))

    def _block(self, block: n.Block, state: State | None) -> walk.Recursive[n.Block]:
        if isinstance(block, n.Leaf) or state is None:
            return block
        branches, at = list(all_branches(block)), 0
        here: State | None = state
        while at < len(branches):
            shorter = self._with_shorter_test(branches, at, here)
            if len(shorter) < len(branches) and shorter[-1] is branches[-1]:
                branches = shorter  # the branch is gone, and the next one has its place
                continue
            branches, truth = shorter, self.model.truth(shorter[at].condition)
            self._around.append((branches, at))
            inside = self._solver.assume(here, self.model.followed(truth))
            body = yield self._block(branches[at].body, inside)
            self._around.pop()
            if body is not branches[at].body:
                branches[at] = _with_body(branches[at], body)
            here, at = self._solver.assume(here, ~truth.true), at + 1
        return as_block(self.joiner.joined(branches, state))

    def _with_shorter_test(self, branches: Branches, at: int, state: State | None) -> Branches:
        condition = branches[at].condition
        if condition is None or state is None:
            return branches
        exact = self._rewriter.shortened(condition, state, self._kept)
        # An unknown condition can matter to a row without ever being true. Whether it does is a
        # question about the whole tree.
        known = self._solver.assume(state, self._all_known) if self._policy != "skip" else None
        bolder = self._rewriter.shortened(exact, known, self._kept) if known else exact
        if size(bolder) < size(exact) or (isinstance(bolder, n.Literal) and bolder != exact):
            proposal = _with_condition(branches, at, bolder)
            if self._changes_no_decision(branches, proposal):
                return proposal
            if bolder == NEVER and self._solver.refutes(state, self.model.truth(exact).true):
                self.spared.append(branches[at])
        if exact == condition and not isinstance(exact, n.Literal):
            return branches
        proposal = _with_condition(branches, at, exact)
        moves_weight = self._policy == "weigh" and self._weight(proposal) != self._weight(branches)
        if moves_weight and not self._changes_no_decision(branches, proposal):
            return branches
        return proposal

    def _weight(self, branches: Branches) -> float:
        return sum(self._comparer.old.summary(branch.body).weight for branch in branches)

    def _changes_no_decision(self, branches: Branches, proposal: Branches) -> bool:
        if self._prover.budget.is_used_up:
            return False
        return self._comparer.proves_equal(self._whole_tree(branches), self._whole_tree(proposal))

    def _whole_tree(self, branches: Branches) -> n.Block:
        block = as_block(branches)
        for outer, at in reversed(self._around):
            block = as_block([*outer[:at], replace(outer[at], body=block), *outer[at + 1 :]])
        return block


def _with_condition(branches: Branches, at: int, condition: n.Expression) -> Branches:
    if condition == NEVER:
        return branches[:at] + branches[at + 1 :]
    if condition == ALWAYS:
        return [*branches[:at], replace(branches[at], condition=None)]
    return [*branches[:at], replace(branches[at], condition=condition), *branches[at + 1 :]]


def _with_body(branch: n.Branch, body: n.Block) -> n.Branch:
    """A decision that has shrunk to a leaf moves up to its branch's line, with its comments."""
    if isinstance(body, n.Leaf) and body.comments:
        return with_comments(replace(branch, body=replace(body, comments=None)), body)
    return replace(branch, body=body)


def _may_blend(checked: Checked) -> bool:
    """Whether a decided row's probabilities can depend on the leaves that it is shared between."""
    if checked.model.policy != "abstain":
        return checked.model.policy == "weigh"
    labelled = [leaf for leaf in checked.leaves if not isinstance(leaf.label, n.NoLabel)]
    kinds = {(leaf.label, *leaf_probabilities(leaf, checked.classes)) for leaf in labelled}
    return len(kinds) > len({leaf.label for leaf in labelled})


def _with_header(model: n.Model, original: n.Model) -> n.Model:
    """The comments at the top of a file stay, even if the rule under them goes."""
    top, first = next(statements(original)), next(statements(model))
    header = top.comments.before if top.comments else ()
    own = first.comments or n.Comments()
    if not isinstance(first, n.Branch | n.Leaf) or not header:
        return model
    own = replace(own, before=(*header, *(line for line in own.before if line not in header)))
    if isinstance(model.body, n.Leaf):
        return replace(model, body=replace(model.body, comments=own))
    head, *rest = model.body.branches
    return replace(model, body=n.Decision((replace(head, comments=own), *rest)))


def _whole_again(model: n.Model, original: Checked) -> Checked:
    """Drops the lets that are no longer needed, and declares what the lost rules had implied."""
    spare = needed_names(original.model) - needed_names(model)
    kept = replace(model, lets=tuple(let for let in model.lets if let.name not in spare))
    if spare.isdisjoint(walk.names(let.expression for let in kept.lets)):
        model = kept
    with suppress(DtdslError):
        checked = typecheck(model)
        if all(original.inputs.get(name) == one for name, one in checked.inputs.items()):
            return checked
    model = replace(model, inputs=tuple(original.inputs.values()))
    with suppress(DtdslError):
        return typecheck(model)
    is_boolean = isinstance(original.classes[0], bool)
    output = n.Output("class", BOOLEAN if is_boolean else n.LevelsType(original.classes))
    return typecheck(replace(model, output=output))
