from sklearn.utils.estimator_checks import parametrize_with_checks

from fusiongaf import FusionAnomalyDetector


@parametrize_with_checks([FusionAnomalyDetector(blocks=("levels", "spectra"), device="cpu")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)
