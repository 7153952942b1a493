"""Left-right symmetry: the mirror of a task, and networks whose weights respect it."""

from unilab.training.symmetry.mirrors import Mirrors, find_mirrors
from unilab.training.symmetry.permutation import AsymmetryError, SignedPermutation
from unilab.training.symmetry.weights import SymmetricWeights

__all__ = ["AsymmetryError", "Mirrors", "SignedPermutation", "SymmetricWeights", "find_mirrors"]
