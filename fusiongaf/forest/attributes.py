"""DrCIF's 29 attributes of an interval: the catch22 features and seven summary statistics."""

import math
from enum import IntEnum

from fusiongaf.forest import catch22
from fusiongaf.forest.compiling import Array, kernel
from fusiongaf.forest.numerics import diff, dot, minmax, slope, subtract_mean, value_at_rank
from fusiongaf.forest.trees import FEATURE_FUNCTION, LENGTH, SOURCE_LENGTH, START

ATTRIBUTE = 4
"""The column of an interval feature that holds its `Attribute`."""
MIN_INTERVAL_LENGTH = 3

_FLOAT32_LIMIT = 3e38


class Attribute(IntEnum):
    """The attributes, with catch22's in aeon's order. Model files hold these numbers."""

    DN_HistogramMode_5 = 0
    DN_HistogramMode_10 = 1
    CO_f1ecac = 2
    CO_FirstMin_ac = 3
    CO_HistogramAMI_even_2_5 = 4
    CO_trev_1_num = 5
    MD_hrv_classic_pnn40 = 6
    SB_BinaryStats_mean_longstretch1 = 7
    SB_TransitionMatrix_3ac_sumdiagcov = 8
    PD_PeriodicityWang_th0_01 = 9
    CO_Embed2_Dist_tau_d_expfit_meandiff = 10
    IN_AutoMutualInfoStats_40_gaussian_fmmi = 11
    FC_LocalSimple_mean1_tauresrat = 12
    DN_OutlierInclude_p_001_mdrmd = 13
    DN_OutlierInclude_n_001_mdrmd = 14
    SP_Summaries_welch_rect_area_5_1 = 15
    SB_BinaryStats_diff_longstretch0 = 16
    SB_MotifThree_quantile_hh = 17
    SC_FluctAnal_2_rsrangefit_50_1_logi_prop_r1 = 18
    SC_FluctAnal_2_dfa_50_1_2_logi_prop_r1 = 19
    SP_Summaries_welch_rect_centroid = 20
    FC_LocalSimple_mean3_stderr = 21
    MEAN = 22
    STD = 23
    SLOPE = 24
    MEDIAN = 25
    IQR = 26
    MIN = 27
    MAX = 28


@kernel(FEATURE_FUNCTION)
def interval_attribute(
    signal: Array,
    feature: Array,
    references: Array,
    reference_lengths: Array,
    threshold: float,
    workspace: Array,
) -> float:
    """An attribute of an interval, or 0 where it is undefined.

    In a signal of another length, the interval covers the same share of the signal.
    """
    start = feature[START]
    n = feature[LENGTH]
    source_length = feature[SOURCE_LENGTH]
    if len(signal) != source_length:
        n = min(max(n * len(signal) // source_length, MIN_INTERVAL_LENGTH), len(signal))
        start = min(start * len(signal) // source_length, len(signal) - n)
    if n == 0:
        return 0

    interval = signal[start : start + n]
    x = workspace[0][:n]
    for i in range(n):
        x[i] = interval[i]
    scratch = workspace[1:]

    # The modes and the order statistics are taken without centring, so that two series with the
    # same maximum, say, get exactly the same value.
    attribute = feature[ATTRIBUTE]
    if attribute <= Attribute.DN_HistogramMode_10 or attribute >= Attribute.MEDIAN:
        mean = 0.0
    else:
        mean = subtract_mean(x)

    # Two attributes that share a function share a branch, so that it is compiled in only once.
    if attribute <= Attribute.DN_HistogramMode_10:
        n_bins = 5 if attribute == Attribute.DN_HistogramMode_5 else 10
        value = catch22.mode(x, n_bins, scratch)
    elif attribute == Attribute.CO_f1ecac:
        value = catch22.acf_timescale(x)
    elif attribute == Attribute.CO_FirstMin_ac:
        value = catch22.acf_first_min(x)
    elif attribute == Attribute.CO_HistogramAMI_even_2_5:
        value = catch22.ami2(x, scratch)
    elif attribute == Attribute.CO_trev_1_num:
        value = catch22.trev(x)
    elif attribute == Attribute.MD_hrv_classic_pnn40:
        value = catch22.high_fluctuation(x)
    elif attribute == Attribute.SB_BinaryStats_mean_longstretch1:
        value = catch22.longest_stretch(x[:-1], 1.0)
    elif attribute == Attribute.SB_TransitionMatrix_3ac_sumdiagcov:
        value = catch22.transition_matrix(x, scratch)
    elif attribute == Attribute.PD_PeriodicityWang_th0_01:
        value = catch22.periodicity(x, scratch)
    elif attribute == Attribute.CO_Embed2_Dist_tau_d_expfit_meandiff:
        value = catch22.embedding_dist(x, scratch)
    elif attribute == Attribute.IN_AutoMutualInfoStats_40_gaussian_fmmi:
        value = catch22.ami_timescale(x)
    elif attribute == Attribute.FC_LocalSimple_mean1_tauresrat:
        value = catch22.whiten_timescale(x, scratch)
    elif attribute <= Attribute.DN_OutlierInclude_n_001_mdrmd:
        sign = 1.0 if attribute == Attribute.DN_OutlierInclude_p_001_mdrmd else -1.0
        value = catch22.outlier_timing(x, sign, scratch)
    elif attribute == Attribute.SP_Summaries_welch_rect_area_5_1:
        value = catch22.low_freq_power(x, scratch)
    elif attribute == Attribute.SB_BinaryStats_diff_longstretch0:
        value = catch22.longest_stretch(diff(x, scratch[0][: n - 1]), -1.0)
    elif attribute == Attribute.SB_MotifThree_quantile_hh:
        value = catch22.entropy_pairs(x, scratch)
    elif attribute <= Attribute.SC_FluctAnal_2_dfa_50_1_2_logi_prop_r1:
        rescaled_range = attribute == Attribute.SC_FluctAnal_2_rsrangefit_50_1_logi_prop_r1
        value = catch22.fluctuation_analysis(x, mean, rescaled_range, scratch)
    elif attribute == Attribute.SP_Summaries_welch_rect_centroid:
        value = catch22.centroid_freq(x, scratch)
    elif attribute == Attribute.FC_LocalSimple_mean3_stderr:
        value = catch22.forecast_error(x, scratch)
    elif attribute == Attribute.MEAN:
        value = mean
    elif attribute == Attribute.STD:
        value = math.sqrt(dot(x, x) / n)
    elif attribute == Attribute.SLOPE:
        value = slope(x)
    elif attribute == Attribute.MEDIAN:
        value = value_at_rank(x, (n - 1) / 2)
    elif attribute == Attribute.IQR:
        value = value_at_rank(x, (n - 1) * 0.75) - value_at_rank(x, (n - 1) * 0.25)
    else:
        low, high = minmax(x)
        value = low if attribute == Attribute.MIN else high
    # NaN fails this comparison too.
    return value if abs(value) < _FLOAT32_LIMIT else 0
