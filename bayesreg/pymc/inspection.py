"""What a PyMC model's graph says of its variables: which have a kink, and whether it is convex."""

from collections.abc import Collection, Iterable
from typing import Any

from pytensor.graph.traversal import ancestors

from bayesreg.core.capabilities import Capability
from bayesreg.messages.labels import listing
from bayesreg.pymc.forms import forms, marks
from bayesreg.pymc.symbolic import Tensor

_TREATED = {Capability.CONVEX_PENALTY, Capability.GROUP_PENALTY, Capability.BOUND_PENALTY, Capability.ADAPTIVE_PENALTY}
PEAKED_AT_ZERO = ("halfnormal", "exponential", "halfcauchy", "halfstudentt", "half_flat")
_BOUNDED_LOG_CONCAVE = ("halfnormal", "exponential", "half_flat", "uniform", "truncated_normal")
_KINKED = ("laplace", "asymmetriclaplace", "asymmetric_laplace")
_REARRANGING = (
    "DimShuffle", "Subtensor", "AdvancedSubtensor", "AdvancedSubtensor1", "Reshape", "SpecifyShape", "ViewOp",
    "DeepCopyOp", "Identity", "Alloc",
)  # fmt: skip
_ADDING = (
    "Add", "Sub", "Neg", "Sum", "Join", "MakeVector", "CumOp", "IncSubtensor", "AdvancedIncSubtensor",
    "AdvancedIncSubtensor1", "Second", "Cast",
)  # fmt: skip
_MULTIPLYING = ("Mul", "Dot", "StructuredDot", "Einsum")
_NOT_SMOOTH = ("Abs", "Maximum", "Minimum", "ScalarMaximum", "ScalarMinimum", "Max", "Min", "Clip", "Switch", "Sign")
_LINKS = {"normal": None, "bernoulli": "Sigmoid", "binomial": "Sigmoid", "poisson": "Exp"}


def kind(variable: Tensor) -> str:
    """The name of the operation that makes it."""
    op = variable.owner and variable.owner.op
    scalar = getattr(op, "scalar_op", None) if type(op).__name__ == "Elemwise" else None
    return type(scalar or getattr(op, "core_op", op)).__name__


def distribution(rv: Tensor) -> str:
    return "" if marks(rv) else str(getattr(rv.owner.op, "name", "")).lower()


def parameters(rv: Tensor) -> list[Tensor]:
    return list(rv.owner.op.dist_params(rv.owner))


def is_penalised(rv: Tensor) -> bool:
    """Whether the solver takes its prior as a penalty."""
    return distribution(rv) == "laplace" or bool(marks(rv).keys() & {"form", "gathered"})


class Inspection:
    def __init__(self, model: Any) -> None:
        self.model, self.free = model, set(model.free_RVs)

    def _behind(self, graphs: Iterable[Tensor]) -> list[Tensor]:
        """As far back as the model's own random variables."""
        return list(ancestors(list(graphs), blockers=self.model.basic_RVs))

    def parents(self, graphs: Iterable[Tensor]) -> list[Tensor]:
        return [each for each in self._behind(graphs) if each in self.free]

    def _generative(self) -> list[Tensor]:
        inputs = [each for rv in self.model.basic_RVs for each in rv.owner.inputs]
        return self._behind(inputs + self.model.potentials)

    def refuse_spikes(self) -> None:
        for rv in self.model.free_RVs:
            if hasattr(rv.tag, "latent_of") or any(not form.prior.offers & _TREATED for form in forms(rv)):
                raise ValueError(
                    f"the prior of {getattr(rv.tag, 'latent_of', rv.name)!r} is not convex: it has a kink or a spike "
                    "that find_map cannot treat. Use bayesreg.Model(...).map() if it has a mode, or sample"
                )

    def refuse_other_kinks(self, held: Collection[Tensor]) -> None:
        def moves(graphs: Iterable[Tensor]) -> list[str]:
            return [each.name for each in self.parents(graphs) if each not in held]

        for rv in (each for each in self.model.basic_RVs if each not in held):
            inner = [
                each.owner.op
                for each in self._behind(rv.owner.inputs)
                if each.owner and each not in self.model.basic_RVs
            ]
            names = {str(getattr(op, "name", "")).lower() for op in [*inner, getattr(rv.owner.op, "base_rv_op", None)]}
            observed = rv not in self.free
            plain = distribution(rv) == "laplace" and not observed and not self.model.rvs_to_transforms.get(rv)
            if (
                plain
                or not (names | {distribution(rv)}).intersection(_KINKED)
                or (observed and not moves(rv.owner.inputs))
            ):
                continue
            remedy = "Use pm.StudentT for robustness" if observed else "Use pm.Laplace, or bayesreg.Laplace(lower=...)"
            raise ValueError(f"the density of {rv.name!r} has a kink that find_map cannot treat. {remedy}")
        for potential in self.model.potentials:
            if moved := moves(each for each in self._behind([potential]) if kind(each) == "Abs"):
                raise ValueError(
                    f"the potential {potential.name!r} takes an absolute value of {listing(moved)}, a kink that "
                    "find_map cannot treat. State the penalty as a prior, with pm.Laplace or bayesreg's to_pymc"
                )

    def steps_in(self, held: Collection[Tensor]) -> list[str]:
        """The variables that pass through an operation that is not smooth."""
        rough = (each for each in self._generative() if kind(each) in _NOT_SMOOTH)
        return [each.name for each in self.parents(rough) if each not in held]

    def is_convex(self, held: Collection[Tensor]) -> bool:
        """Whether every term is known to be: a convex loss of a linear predictor, with all else fixed."""
        known: dict[Tensor, float] = {}

        def degree(variable: Tensor) -> float:
            """0 if it is fixed, 1 if it is linear, and more otherwise."""
            if variable in self.model.basic_RVs or variable.owner is None or kind(variable) in ("Shape", "Shape_i"):
                return variable in self.free and variable not in held
            if variable not in known:
                each, name = [degree(x) for x in variable.owner.inputs], kind(variable)
                linear = name in _REARRANGING + _ADDING or (name == "TrueDiv" and not each[1])
                known[variable] = sum(each) if name in _MULTIPLYING else max(each, default=0) * (1 if linear else 2)
            return known[variable]

        def is_known(rv: Tensor) -> bool:
            own, name, facts = parameters(rv), distribution(rv), marks(rv)
            if rv in held or rv not in self.free:
                if not any(map(degree, rv.owner.inputs)):
                    return True
            elif name in _BOUNDED_LOG_CONCAVE:
                return not any(map(degree, own))
            elif not (is_penalised(rv) or name in ("normal", "flat") or kind(rv) == "ZeroSumNormalRV"):
                return False
            if name == "binomial":
                own = own[::-1]
            if link := _LINKS.get(name):
                while kind(own[0]) in _REARRANGING:
                    own[0] = own[0].owner.inputs[0]
                if kind(own[0]) != link:
                    return False
                own[0] = own[0].owner.inputs[0]
            convex = (
                name in _LINKS
                or rv in self.free
                or ("family" in facts and Capability.CONVEX_LOSS in facts["family"].offers)
            )
            return convex and sum(map(degree, own[:1])) <= 1 and not any(map(degree, own[1:]))

        losses = (getattr(each.tag, "convex_in", None) for each in self.model.potentials)
        return all(eta is not None and degree(eta) <= 1 for eta in losses) and all(map(is_known, self.model.basic_RVs))
