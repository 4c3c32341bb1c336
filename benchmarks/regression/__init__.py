"""The accuracy of the ridge regressor, beside its peers."""
