"""Series to blocks of features that need no training. Every block is a plain torch module."""
