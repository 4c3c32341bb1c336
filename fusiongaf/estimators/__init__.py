"""The scikit-learn faces of the classifiers, and the size search."""
