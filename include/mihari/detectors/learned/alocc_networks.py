"""ALOCC's two convolutional networks. Images are (rows, height, width, channels)."""

from itertools import pairwise
from typing import Self

import equinox as eqx
import jax
import numpy as np

from mihari.detectors.learned.networks import drawn_weights, on_device

LEAK = 0.2
FIRST_WIDTH = 16
FEATURES = 64

# The mean and variance of each channel, for each batch normalisation in turn.
Moments = list[tuple[jax.Array, jax.Array]]


class Block(eqx.Module):
    """A convolution that halves or doubles the image, batch normalisation and a leaky ReLU."""

    kernel: jax.Array
    gain: jax.Array
    shift: jax.Array

    @classmethod
    def around(cls, kernel: jax.Array, channels: int) -> Self:
        return cls(kernel, on_device(np.ones(channels)), on_device(np.zeros(channels)))

    def activated(
        self, values: jax.Array, known: tuple[jax.Array, jax.Array] | None
    ) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
        mean, variance = known or (values.mean(axis=(0, 1, 2)), values.var(axis=(0, 1, 2)))
        normalised = (values - mean) * (self.gain * jax.lax.rsqrt(variance + 1e-3)) + self.shift
        return jax.nn.leaky_relu(normalised, LEAK), (mean, variance)


class Rebuilder(eqx.Module):
    """R: an encoder-decoder."""

    encoder: list[Block]
    decoder: list[Block]
    output: jax.Array
    output_bias: jax.Array

    @classmethod
    def drawn(cls, shape: tuple[int, ...], random: np.random.Generator) -> Self:
        widths = _widths(shape)
        encoder = [
            Block.around(drawn_weights((*_kernel(shape), a, b), random), b)
            for a, b in pairwise(widths)
        ]
        decoder = [
            Block.around(drawn_weights((*_kernel(shape), a, 4 * b), random), b)
            for a, b in pairwise(widths[:0:-1])
        ]
        output = drawn_weights((*_kernel(shape), widths[1], 4 * widths[0]), random)
        return cls(encoder, decoder, output, on_device(np.zeros(widths[0])))

    def __call__(self, images: jax.Array, known: Moments | None) -> tuple[jax.Array, Moments]:
        """Normalise by the `known` moments or, in training, by the batch's own."""
        values, shapes, seen = images, [], []
        for n, block in enumerate([*self.encoder, *self.decoder]):
            if n < len(self.encoder):
                shapes.append(values.shape)
                values = _halved(values, block.kernel)
            else:
                values = _doubled(values, block.kernel, shapes.pop())
            values, moments = block.activated(values, known[n] if known else None)
            seen.append(moments)
        return _doubled(values, self.output, shapes.pop()) + self.output_bias, seen


class Discriminator(eqx.Module):
    """D: gives the logit that an image is real."""

    kernels: list[jax.Array]
    head: jax.Array
    ceiling: jax.Array

    @classmethod
    def drawn(cls, shape: tuple[int, ...], random: np.random.Generator) -> Self:
        widths = _widths(shape)
        kernels = [drawn_weights((*_kernel(shape), a, b), random) for a, b in pairwise(widths)]
        pixels = np.prod(np.ceil(np.array(shape[:2]) / 2 ** len(kernels)), dtype=int)
        head = drawn_weights((int(pixels) * widths[-1], FEATURES), random)
        return cls(kernels, head, on_device(np.ones(())))

    def __call__(self, images: jax.Array) -> jax.Array:
        values = images
        for kernel in self.kernels:
            values = jax.nn.leaky_relu(_halved(values, kernel), LEAK)
        features = values.reshape(len(values), -1) @ self.head
        return self.ceiling - (features**2).mean(axis=1)


def _kernel(shape: tuple[int, ...]) -> tuple[int, int]:
    return min(3, shape[0]), min(3, shape[1])


def _widths(shape: tuple[int, ...]) -> list[int]:
    """Channels at each level. Images are halved until they are at most 4 pixels across."""
    levels = max(1, int(np.ceil(np.log2(max(shape[:2]) / 4))))
    return [shape[2], *(FIRST_WIDTH * 2**level for level in range(levels))]


def _convolved(images: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    layout = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(
        images, kernel, (stride, stride), "SAME", dimension_numbers=layout
    )


def _halved(images: jax.Array, kernel: jax.Array) -> jax.Array:
    return _convolved(images, kernel, 2)


def _doubled(images: jax.Array, kernel: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    """A sub-pixel convolution: each pixel yields four, and the result is cropped to `shape`."""
    rows, height, width, _ = images.shape
    quads = _convolved(images, kernel, 1).reshape(rows, height, width, 2, 2, -1)
    return quads.swapaxes(2, 3).reshape(rows, 2 * height, 2 * width, -1)[:, : shape[1], : shape[2]]
