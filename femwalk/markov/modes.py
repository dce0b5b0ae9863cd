"""The slowest modes of a walk on a mesh, with the error of their rates."""

from femwalk.checks import as_count
from femwalk.fem.accuracy.answers import WHOLE, Answer, Answered, Question, answered
from femwalk.fem.assembly import DiscreteProblem
from femwalk.markov.chain import MeshChain
from femwalk.numerics.eigen.slowest import ACCURACY, improved_modes, slowest_modes

# Refining starts from so many unknowns for each mode.
PER_MODE = 8


def modes(chain: MeshChain, k: int, tol: float) -> Answered:
    """See `Walk.spectrum`. The `chain` keeps its own modes."""
    first, accuracy = chain.discrete, chain.discrete.problem.accuracy
    tol = min(tol, accuracy**0.5 / 10) if accuracy else tol

    def ask(discrete: DiscreteProblem, _: slice) -> Answer:
        count = as_count(k, "k", discrete.system.size)
        kept = tol == ACCURACY or (tol > ACCURACY and count <= chain.known_modes)
        if kept and discrete is first:
            rates, vectors = chain.modes(count)
        else:
            rates, vectors = slowest_modes(discrete.system, count, tol=tol)
        return Answer(discrete.extended(vectors), rates=rates)

    def improve(discrete: DiscreteProblem, guess: Answer) -> Answer:
        assert guess.rates is not None
        found = improved_modes(discrete.system, guess.rates, guess.fields[:, discrete.free])
        return (
            Answer(discrete.extended(found[1]), rates=found[0]) if found else ask(discrete, WHOLE)
        )

    least = PER_MODE * as_count(k, "k") if accuracy else 0
    return answered(first, Question(ask, least=least, improve=improve))
