"""The Time Series Cascade Forest and its forests."""
