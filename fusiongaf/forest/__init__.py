"""The Time Series Cascade Forest and its forests.

These words are used throughout the package:

- A *signal* is one row of samples that belongs to a series: a channel, or something derived from
  a channel, such as its first difference.
- A *feature* is the number that a tree node computes from one signal. A row of integers
  describes it: a time point, a shapelet, an attribute of an interval, or a set of exemplars.
- A *splitter* defines the signals and the features of one kind of forest.
- The *references* of a forest are the training signals that its shapelets or exemplars come from.
- A *class vector* holds one forest's class probabilities for one series.
"""
