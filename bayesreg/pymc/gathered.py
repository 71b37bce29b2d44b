"""All of a model's coefficients as one free variable, whatever their blocks, changes of variables or latent variables.

PyMC's predictive functions redraw a variable if a trace lacks any of its parents. So the parents are only the
strengths, which our own draws hold. The variables that suit a sampler are hidden in a transform.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from bayesreg.core.blocks import Block, Variables
from bayesreg.guards.arguments import Array
from bayesreg.priors import Flat
from bayesreg.pymc import symbolic
from bayesreg.pymc.forms import Form, mark
from bayesreg.pymc.symbolic import Tensor, collapsed, nonzero_or_one, real


class Leaf(NamedTuple):
    """A vector under one plain prior. ``places`` are in the flattened table (copies, columns) of all such variables."""

    form: Form
    places: Array
    center: Array
    sd: Array
    factor: Array
    fields: slice  # Among the random variable's.

    def arguments(self, fields: Sequence[Tensor]) -> list[Tensor]:
        keep = (lambda values: values) if self.form.joint else collapsed
        return [real(keep(values)) for values in (self.center, self.sd, self.factor)] + list(fields[self.fields])


class Linear(NamedTuple):
    """coef = center + v @ matrix, on these columns."""

    columns: Array
    center: Array
    matrix: Array
    inverse: Array


class Gathered(Transform):
    """Its value is each leaf's in turn: the leaf itself, its place within its bounds, or its standard normals."""

    name = "gathered"

    def __init__(self, shape: tuple[int, ...], pins: Array) -> None:
        """Only a prior settles what is common to several classes. A flat column's part is removed, and held by a
        normal with the precision in ``pins``."""
        self.shape, self.table, self.ndim_supp = shape, (math.prod(shape[:-1]), shape[-1]), len(shape)
        self.pins, self.leaves, self.changes, self.log_determinant = pins, list[Leaf](), list[Linear](), 0.0
        # The prior of coef[j] is that of coef[j] + shift @ coef - constant: a further intercept at the columns' means.
        self.centred: list[tuple[int, Array, float]] = []

    def add(
        self, block: Block, variables: Variables, strengths: Mapping[str, Any], center: Array, sd: Array, first: int
    ) -> list[Tensor]:
        """Returns the block's fields, which will follow the ``first`` that there are."""
        (copies, count), change, size, fields = self.table, variables.change, block.columns.size, list[Tensor]()
        parts = [(block.prior, strengths, np.arange(size))]
        if change is not None:
            matrix, inverse = change.forward(np.eye(size)) / sd, change.backward(np.diag(sd))
            self.changes.append(Linear(block.columns, center, matrix, inverse))
            penalised, flat = np.flatnonzero(variables.factor), np.flatnonzero(change.kept & (variables.factor == 0))
            self.log_determinant += copies * float((change.log_diagonal + np.log(sd))[penalised].sum())
            parts, center, sd = [(block.prior, strengths, penalised), (Flat(), {}, flat)], 0 * sd, sd**0
        for prior, own, places in (part for part in parts if part[2].size):
            in_table, places = (
                np.add.outer(count * np.arange(copies), block.columns[places]).ravel(),
                np.tile(places, copies),
            )
            lower, upper = ((center + bound / sd)[places] for bound in (variables.lower, variables.upper))
            form, new = Form.of(prior.of_variables(variables, places), own, (lower, upper))
            span = slice(first + len(fields), first + len(fields) + len(new))
            self.leaves.append(Leaf(form, in_table, center[places], sd[places], variables.factor[places], span))
            fields += new
        return fields

    def _table(self, parts: Sequence[Tensor]) -> Tensor:
        places = np.concatenate([leaf.places for leaf in self.leaves])
        return pt.zeros(math.prod(self.table))[places].set(pt.concatenate(parts)).reshape(self.table)

    def joined(self, parts: Sequence[Tensor]) -> Tensor:
        """The coefficients, from each leaf's vector."""
        table = self._table(parts)
        table = table - (self.pins > 0) * table.mean(axis=0) if self.pins.any() else table
        for columns, center, matrix, _ in self.changes:
            table = table[:, columns].set(center + table[:, columns] @ matrix)
        for j, shift, constant in self.centred:
            table = table[:, j].inc(constant - table @ shift)
        return pt.specify_shape(table.reshape(self.shape), self.shape)

    def pinning(self, parts: Sequence[Tensor]) -> Tensor:
        return -0.5 * pt.sum(self.pins * self._table(parts).mean(axis=0) ** 2) if self.pins.any() else real(0)

    def parts(self, coef: Tensor) -> list[Tensor]:
        """Any leading axes of ``coef`` hold several values."""
        batch = [coef.shape[axis] for axis in range(coef.ndim - len(self.shape))]
        table = coef.reshape((*batch, *self.table))
        for j, shift, constant in self.centred:
            table = table[..., j].inc(table @ shift - constant)
        for columns, center, _, inverse in self.changes:
            table = table[..., columns].set((table[..., columns] - center) @ inverse)
        return [table.reshape((*batch, math.prod(self.table)))[..., leaf.places] for leaf in self.leaves]

    def logp(self, coef: Tensor, template: Tensor, *fields: Tensor) -> Tensor:
        total = real(self.log_determinant)
        for leaf, x in zip(self.leaves, self.parts(coef), strict=True):
            terms = leaf.form.logp(x, *leaf.arguments(fields))
            total += terms if leaf.form.joint else terms.sum(axis=-1)
        return total

    def draw(self, template: Tensor, *fields_then_size: Tensor) -> Tensor:
        fields = fields_then_size[:-1]
        return self.joined([leaf.form.draw((leaf.places.size,), *leaf.arguments(fields)) for leaf in self.leaves])

    def support_point(self, rv: Tensor, size: Tensor, template: Tensor, *fields: Tensor) -> Tensor:
        return self.joined([leaf.form.support_point(leaf.places.size, *leaf.arguments(fields)) for leaf in self.leaves])

    # A transform is given the variable's size, the template and then the fields.

    def forward(self, value: Tensor, *inputs: Any) -> Tensor:
        found = []
        for leaf, x in zip(self.leaves, self.parts(value), strict=True):
            center, sd, factor, *fields = leaf.arguments(inputs[2:])
            if (density := leaf.form.density(*fields)).normals:
                first, *others = density.symbolic_to_normals((x - center) * sd, nonzero_or_one(factor), symbolic)
                found += [pt.switch(pt.eq(factor, 0), (x - center) * sd, first), *others]
            else:
                found.append(x if leaf.form.box is None else leaf.form.box.forward(x))
        return pt.specify_shape(pt.concatenate(found), sum(self._sizes()))

    def _sizes(self) -> list[int]:
        return [leaf.places.size * max(leaf.form.template.normals, 1) for leaf in self.leaves]

    def _values(self, value: Tensor) -> list[Tensor]:
        ends = np.cumsum([0, *self._sizes()]).tolist()
        return [value[start:stop] for start, stop in zip(ends, ends[1:], strict=False)]

    def _vectors(self, value: Tensor, inputs: Sequence[Tensor]) -> list[Tensor]:
        found = []
        for leaf, t in zip(self.leaves, self._values(value), strict=True):
            center, sd, factor, *fields = leaf.arguments(inputs[2:])
            if (density := leaf.form.density(*fields)).normals:
                normals = [t[k * leaf.places.size : (k + 1) * leaf.places.size] for k in range(density.normals)]
                u = density.symbolic_from_normals(normals, nonzero_or_one(factor), symbolic)
                found.append(center + pt.switch(pt.eq(factor, 0), normals[0], u) / sd)
            else:
                found.append(t if leaf.form.box is None else leaf.form.box.backward(t))
        return found

    def backward(self, value: Tensor, *inputs: Any) -> Tensor:
        return self.joined(self._vectors(value, inputs))

    def log_jac_det(self, value: Tensor, *inputs: Any) -> Tensor:
        """For latent variables, it is whatever turns the density of the coefficients into theirs."""
        total = self.pinning(self._vectors(value, inputs)) - self.log_determinant
        for leaf, t, x in zip(self.leaves, self._values(value), self.parts(self.backward(value, *inputs)), strict=True):
            if normals := leaf.form.template.normals:
                normal = np.append(leaf.factor > 0, np.ones((normals - 1) * leaf.places.size))
                total -= pt.sum(normal * (t**2 + math.log(2 * math.pi))) / 2
                total -= leaf.form.logp(x, *leaf.arguments(inputs[2:])).sum()
            elif leaf.form.box is not None:
                total += leaf.form.box.log_jac_det(t).sum()
        return total

    def variable(self, name: str, fields: Sequence[Tensor], dims: Any) -> Tensor:
        core = "(k,p)" if len(self.shape) > 1 else "(p)"
        variable = pm.CustomDist(
            name, np.zeros(self.shape), *fields, signature=f"{core}{',()' * len(fields)}->{core}", dist=self.draw,
            logp=self.logp, support_point=self.support_point, default_transform=self, class_name="Coefficients",
            dims=dims,
        )  # fmt: skip
        return mark(variable, gathered=self)
