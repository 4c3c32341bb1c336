"""What the commands do: from a source of data to a run's folder, and from a model to labels.

Nothing here prints. Each function takes `note`, which it calls with every message for the user.
"""
