"""`FusionRidgeRegressor`: what it takes, what it computes, and what it saves."""

from sklearn.utils.estimator_checks import parametrize_with_checks

from fusiongaf import FusionRidgeRegressor


def small(**options):
    model = FusionRidgeRegressor(16, backbone="test_resnet", pretrained=False, random_state=0)
    return model.set_params(**{"device": "cpu"} | options)


@parametrize_with_checks([small(blocks=("levels", "convolutions"))])
def test_scikit_learn_checks(estimator, check):
    check(estimator)
