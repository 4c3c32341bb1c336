"""Reads back what a figure shows."""

import numpy as np


def texts(labels):
    return [label.get_text() for label in labels]


def pictures(figure):
    return [np.asarray(image.get_array()) for axes in figure.axes for image in axes.images]


def draw(figure):
    """Lay the figure out. This fails on a label that is mistaken for TeX."""
    figure.draw_without_rendering()
    return figure
