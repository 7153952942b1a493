"""A mirror as a signed permutation, and the error for what has none."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from unilab.errors import ConfigError


class AsymmetryError(ConfigError):
    """A robot or task whose left and right differ. `cause` says where."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause} Make left and right alike, or train with algo.symmetry=false.")
        self.cause = cause

    def __reduce__(self) -> tuple[type[AsymmetryError], tuple[str]]:
        return type(self), (self.cause,)


@dataclass(frozen=True)
class SignedPermutation:
    """Element `i` of a mirror image is `sign[i] * original[index[i]]`. It is its own inverse."""

    index: Tensor
    sign: Tensor

    @classmethod
    def identity(cls, width: int) -> SignedPermutation:
        return cls(torch.arange(width), torch.ones(width))

    @classmethod
    def concatenate(cls, parts: Iterable[SignedPermutation]) -> SignedPermutation:
        """The mirror of vectors that are joined end to end."""
        indices, signs, start = [], [], 0
        for part in parts:
            indices.append(part.index + start)
            signs.append(part.sign)
            start += len(part)
        return cls(torch.cat(indices), torch.cat(signs))

    def __len__(self) -> int:
        return len(self.index)

    def __call__(self, values: Tensor) -> Tensor:
        """The mirror image of `values`, along their last dimension."""
        return values[..., self.index] * self.sign

    def unsigned(self) -> SignedPermutation:
        """The mirror of magnitudes, such as standard deviations."""
        return SignedPermutation(self.index, self.sign.abs())

    def to(self, device: torch.device | str) -> SignedPermutation:
        return SignedPermutation(self.index.to(device), self.sign.to(device))
