"""The accuracy of every model, beside the published figures."""
