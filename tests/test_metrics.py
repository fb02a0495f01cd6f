import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from sonofetal import Grid, Volume
from sonofetal.evaluation.summary import summarise
from sonofetal.geometry import transforms
from sonofetal.metrics.agreement import correlation, limits_of_agreement, paired_t_test, roc_area
from sonofetal.metrics.overlap import overlap, surface_distances
from sonofetal.metrics.skull import skull_error, skull_points

GRID = Grid.centred((70, 60, 50), (0.7, 0.8, 1.0))


def ball(radius_mm):
    return Volume(np.linalg.norm(GRID.points_mm(), axis=0) < radius_mm, GRID)


def test_overlap():
    scores = overlap(np.array([1, 1, 1, 1, 0, 0]), np.array([0, 0, 7, 7, 7, 0]))
    assert scores == pytest.approx({"dice": 4 / 7, "jaccard": 2 / 5, "precision": 1 / 2, "recall": 2 / 3})


def test_surface_distance_between_concentric_balls():
    assert surface_distances(ball(20), ball(16))["surface_mm"] == pytest.approx(4, abs=0.4)


def test_skull_error_of_a_shift_and_of_a_half_turn():
    points = skull_points(ball(20))
    assert points.shape == (6144, 3)
    assert np.linalg.norm(points, axis=1) == pytest.approx(20, abs=0.1)
    assert skull_error(ball(20), transforms.affine(np.eye(3), (3, 4, 0)), np.eye(4))[
        "skull_error_mm"
    ] == pytest.approx(5)
    turned = skull_error(ball(20), np.diag([-1.0, -1, 1, 1]), np.eye(4))
    assert turned == pytest.approx({"skull_error_mm": 10 * np.pi, "skull_hausdorff_mm": 40}, rel=0.01)


def test_statistics_match_scipy():
    first, second = np.random.default_rng(0).normal((0, 0.4), 1, (20, 2)).T
    assert paired_t_test(first, second) == pytest.approx(stats.ttest_rel(first, second).pvalue)
    assert correlation(first, second) == pytest.approx(stats.pearsonr(first, second).statistic)
    assert limits_of_agreement([1, 2, 3], [0, 0, 0]) == pytest.approx(
        {"bias": 2, "lower": 0.04, "upper": 3.96}
    )
    assert paired_t_test(first, first) is correlation([1, 2], [3, 4]) is None


def test_the_roc_area_is_scikit_learns():
    rng = np.random.default_rng(0)
    positive = rng.random(200) < 0.3
    scores = (positive + rng.normal(0, 1, 200)).round(1)
    assert roc_area(scores, positive) == pytest.approx(roc_auc_score(positive, scores))
    assert roc_area(scores, positive | True) is None


def test_an_ok_result_is_right_only_in_presence_pose_and_volume():
    good = {
        "status": "ok",
        "present": True,
        "posed": True,
        "rotation_deg": 3,
        "found_ml": 110,
        "true_ml": 100,
    }
    changes = ({}, {"rotation_deg": 170}, {"found_ml": 79}, {"present": False}, {"status": "review"})
    assert summarise([good | change for change in changes])["ok_and_right"] == 0.25
