"""The structures inside the brain, and the lengths of a neurosonogram, in 3D scans and 2D images."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from studies import contents, draw, edit_json, rows

import sonofetal
from sonofetal import Grid, UsageError, Volume, find_structures, growth, load, save
from sonofetal.anatomy import STRUCTURE_NAMES, Structure
from sonofetal.geometry import transforms
from sonofetal.geometry.resample import resample
from sonofetal.io.segmentation import read_segmentation, write_slicer
from sonofetal.labels import LabelMap
from sonofetal.metrics.overlap import overlap
from sonofetal.simulate.brain_scan import drawn_atlas
from sonofetal.simulate.head import Head
from sonofetal.simulate.true_calipers import true_calipers

GRID = Grid.centred((116,) * 3, 0.95).moved(transforms.affine(transforms.rotation((0.4, -0.7, 0.3))))
GREYS = np.array([70, 120, 15, 15, 90, 60])
"""Of the rest of the brain, and of each structure."""


@pytest.fixture(scope="module")
def fetus():
    rng = np.random.default_rng(15)
    head = Head.draw(drawn_atlas(26, rng), 26, rng)
    return changed(head, dilation=np.zeros(2), cerebellum_scale=np.ones(3), cavum_width=0.11)


def changed(head, **sizes):
    return replace(head, interior=replace(head.interior, **sizes))


def painted(head):
    """A scan that owes nothing to the renderer: flat greys, bright rims and noise. And its true labels."""
    points = GRID.points_mm().reshape(3, -1)
    in_atlas = head.to_atlas(points)
    beyond_mm = head.distance(in_atlas) * head.size_mm
    inside = beyond_mm < 0
    tissues = head.interior.at(in_atlas[:, inside], -beyond_mm[inside] / head.size_mm)
    labels = np.zeros(len(inside), np.uint8)
    labels[inside] = tissues.structures()
    grey = np.where(beyond_mm < 2.3, 240.0, 50)
    grey[inside] = np.where((tissues.pia > 0) & (labels[inside] == 0), 25, GREYS[labels[inside]])
    for distance in (tissues.ventricles, tissues.cavum, tissues.cerebellum + 0.012, tissues.pia):
        grey[inside] += 90 * np.exp(-(((distance - 0.008) / 0.01) ** 2))
    grey = ndimage.gaussian_filter(grey.reshape(GRID.shape), 0.5)
    grey *= np.random.default_rng(0).normal(1, 0.1, GRID.shape)
    return Volume(grey.clip(0, 255).astype(np.uint8), GRID), labels.reshape(GRID.shape)


def true_mm(head, name):
    return np.linalg.norm(np.subtract(*true_calipers(head)[name]))


@pytest.fixture(scope="module")
def study(fetus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("neurosonogram")
    scan, labels = painted(fetus)
    save(scan, folder / "a.nii")
    (result,) = sonofetal.run_brain(folder / "a.nii", folder / "out", age=26, voxel_mm=3)
    return folder, result, labels


@pytest.fixture
def out(study, tmp_path):
    return shutil.copytree(study[0], tmp_path / "copy") / "out"


@pytest.fixture(scope="module")
def brain(study):
    return sonofetal.align_brain(study[0] / "a.nii")


def test_the_true_lengths_are_those_of_the_anatomy(fetus):
    structures = fetus.structures
    x = structures.grid.to_world(np.argwhere(structures.array == Structure.CEREBELLUM))[:, 0]
    assert true_mm(fetus, "tcd") == pytest.approx(np.ptp(x) + structures.grid.spacing_mm[0], abs=1)
    wide = changed(fetus, dilation=np.array([0.02, 0]), cerebellum_scale=np.full(3, 0.8), cavum_width=None)
    assert true_mm(wide, "tcd") == pytest.approx(0.8 * true_mm(fetus, "tcd"), rel=0.04)
    gain_mm = true_mm(wide, "left_atrium") - true_mm(fetus, "left_atrium")
    assert gain_mm == pytest.approx(2 * 0.02 * fetus.size_mm, abs=0.6)
    assert true_mm(wide, "cisterna_magna") > true_mm(fetus, "cisterna_magna") + 1
    assert "cavum" not in true_calipers(wide)


def test_a_scan_gets_its_structures_lengths_and_z_scores(fetus, study):
    folder, result, true_labels = study
    labels = load(folder / "out/a/labels.nii.gz")
    named = read_segmentation(folder / "out/a/labels.seg.nrrd")
    assert {segment.value: segment.name for segment in named.segments} == STRUCTURE_NAMES
    assert np.array_equal(named.layers[..., 0], labels.array)
    for value, name in STRUCTURE_NAMES.items():
        assert overlap(labels.array == value, true_labels == value)["dice"] > (0.85 if value == 1 else 0.7)
        volume_ml = np.sum(labels.array == value) * GRID.voxel_ml
        assert result.value(f"{name.replace(' ', '_')}_ml") == pytest.approx(volume_ml, abs=0.006)
    assert result.tcd_mm == pytest.approx(true_mm(fetus, "tcd"), rel=0.05)
    for name, true_name in (("atrium", "left_atrium"), ("cavum",) * 2, ("cisterna_magna",) * 2):
        assert result.value(f"{name}_mm") == pytest.approx(true_mm(fetus, true_name), abs=1.3)
    assert np.linalg.norm(np.subtract(*result.tcd_ends_mm)) == pytest.approx(result.tcd_mm, abs=0.06)
    assert np.pad(result.tcd_ends_mm, ((0, 0), (0, 1)), constant_values=1) @ result.planes[
        "transcerebellar"
    ] == pytest.approx(0, abs=0.01)
    assert result.tcd_z == pytest.approx(growth.CHARTS["tcd"].z_score(result.tcd_mm, 26), abs=0.06)
    assert result.flags == []


def test_an_abnormal_brain_is_measured_and_not_guessed(fetus):
    odd = changed(fetus, dilation=np.full(2, 0.04), cerebellum_scale=np.full(3, 0.75), cavum_width=None)
    brain = sonofetal.align_brain(painted(odd)[0])
    lengths = sonofetal.measure_lengths(brain)
    assert lengths.tcd_mm == pytest.approx(true_mm(odd, "tcd"), rel=0.07)
    assert lengths.atrium_mm == pytest.approx(true_mm(odd, "left_atrium"), abs=1.3)
    assert (lengths.cavum_mm, find_structures(brain).volumes_ml["cavum"]) == (None, None)
    assert lengths.flags == ("cavum_not_seen", "wide_atrium")


@pytest.mark.parametrize("floor", [0, 12])
def test_a_cerebellum_out_of_view_gets_no_number_and_its_plane_is_an_estimate(brain, floor):
    _, y, z = GRID.points_mm() / brain.size_mm
    noise = np.random.default_rng(0).uniform(0, floor, GRID.shape)
    dark = replace(brain, scan=Volume(np.where(z + 0.4 * y < -0.3, noise, brain.scan.array), GRID))
    lengths = sonofetal.measure_lengths(dark)
    assert (lengths.tcd_mm, lengths.cisterna_magna_mm, find_structures(dark).volumes_ml["cerebellum"]) == (
        None,
    ) * 3
    assert {"cerebellum_not_seen", "transcerebellar_estimated"} <= set(find_structures(dark).flags)
    assert "tcd_not_seen" in lengths.flags
    assert not (find_structures(dark).labels.volume.array == Structure.CEREBELLUM).any()
    assert lengths.cavum_mm is not None


def test_a_cavum_that_is_filled_with_tissue_is_not_measured(brain, study):
    filled = ndimage.binary_dilation(study[2] == Structure.CAVUM, iterations=2)
    tissue = np.random.default_rng(0).normal(GREYS[0], 7, GRID.shape)
    solid = replace(brain, scan=Volume(np.where(filled, tissue, brain.scan.array), GRID))
    assert (sonofetal.measure_lengths(solid).cavum_mm, find_structures(solid).volumes_ml["cavum"]) == (
        None,
        None,
    )


@pytest.mark.parametrize("side", [-1, 1])
def test_the_atrium_is_the_one_further_from_the_probe(brain, side):
    scanned = replace(brain, scan=replace(brain.scan, beam_direction=np.array([side, 0.0, 0])))
    assert np.sign(sonofetal.measure_lengths(scanned).ends_mm["atrium"][:, 0]).tolist() == [side, side]


def test_the_planes_follow_the_landmarks_of_a_users_labels(brain):
    labels = find_structures(brain).labels
    lower = transforms.affine(np.eye(3), -4 * brain.planes["transthalamic"][:3, 2])
    deep = resample(labels.mask([labels.segments[3]]).moved(lower), GRID).array > 0.5
    supplied = LabelMap.of_names(Volume(deep * np.uint8(4), GRID), {4: "deep grey"})
    moved = replace(brain, supplied_structures=supplied)
    drop_mm = brain.interior.landmarks_mm[1, 2] - moved.interior.landmarks_mm[1, 2]
    assert drop_mm == pytest.approx(4, abs=0.7)
    assert transforms.angle_deg(brain.planes["transthalamic"], moved.planes["transthalamic"]) > 5


def test_corrected_lengths_and_labels_reach_the_table_and_stay(out, study):
    before = study[1]
    ends = np.array(before.tcd_ends_mm)
    shorter = (ends.mean(axis=0) + 0.9 * (ends - ends.mean(axis=0))).tolist()
    edit_json(out / "a/result.json", tcd_ends_mm=shorter)
    sonofetal.measure(out)
    edit_json(out / "a/result.json", cavum_ends_mm=None)
    labels = load(out / "a/labels.nii.gz").array
    labels[labels == Structure.BRAINSTEM] = 0
    draw(out / "a/labels.nii.gz", labels)
    (result,) = sonofetal.run_brain(out.parent / "a.nii", out, age=26, voxel_mm=3)
    assert result.tcd_mm == pytest.approx(0.9 * before.tcd_mm, abs=0.1)
    assert (result.cavum_mm, result.brainstem_ml, result.cerebellum_ml) == (None, None, before.cerebellum_ml)
    assert result.corrected == ["lengths", "structures"]
    stored = json.loads((out / "a/corrections/lengths.json").read_text())
    assert stored == {"tcd_ends_mm": pytest.approx(np.array(shorter), abs=0.01), "cavum_ends_mm": None}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"tcd_ends_mm": [[0, 0], [1, 1]]}, "two points"),
        ({"tcd_ends_mm": [[1, 2, 3], [1, 2, 3]]}, "the same"),
        ({"tcd_ends_mm": [[0, 0, 0], [0, 0, 70]]}, "not on the head"),
        ({"tcd_mm": 30}, "nothing else"),
    ],
)
def test_unusable_lengths_are_refused_and_nothing_changes(out, fields, cause):
    (out / "a/corrections").mkdir()
    (out / "a/corrections/lengths.json").write_text(json.dumps(fields))
    before = contents(out)
    with pytest.raises(UsageError, match=cause):
        sonofetal.measure(out)
    assert contents(out) == before


def test_a_users_own_structure_is_learned_and_gets_a_column(out, study, tmp_path):
    true_labels = study[2]
    thalami = (true_labels == Structure.DEEP_GREY) & (GRID.points_mm()[1] < 6)
    own = (true_labels == Structure.CEREBELLUM) * np.uint8(7) + thalami * np.uint8(2)
    brainstem = ndimage.binary_dilation(true_labels == Structure.BRAINSTEM, iterations=3) & (own == 0)
    own[brainstem] = 3
    names = {7: "Cerebellum", 2: "Thalami", 3: "Brainstem"}
    save(load(out.parent / "a.nii"), tmp_path / "set/imagesTr/a.nii")
    label = tmp_path / "set/labelsTr/a.seg.nrrd"
    write_slicer(LabelMap.of_names(Volume(own, GRID), names | {2: "Segment_2"}), label, {})
    with pytest.raises(UsageError, match="each with a name"):
        sonofetal.train_structures(tmp_path / "set", tmp_path / "model")
    write_slicer(LabelMap.of_names(Volume(own, GRID), names), label, {})
    model = sonofetal.train_structures(tmp_path / "set", tmp_path / "model", steps=12)
    assert model.designs["structures"].tasks == ("cerebellum", "brainstem", "thalami")
    before = load(out / "a/labels.nii.gz").array == Structure.BRAINSTEM
    (result,) = sonofetal.run_brain(out.parent / "a.nii", out, structure_model=model, voxel_mm=3)
    assert result.cerebellum_ml == pytest.approx(study[1].cerebellum_ml, rel=0.15), (
        "its output is kept by name"
    )
    after = load(out / "a/labels.nii.gz").array == Structure.BRAINSTEM
    assert overlap(after, brainstem)["dice"] > overlap(before, brainstem)["dice"] + 0.03, "she draws it wider"
    assert (rows(out)["a"]["thalami_ml"], result.flags) == ("", ["thalami_not_seen"]), (
        "a new one takes longer"
    )
    shutil.rmtree(tmp_path / "model")
    assert sonofetal.measure(out)[0].provenance.structures[6] == "thalami"


def picture(brain, name, path, turns=0):
    """A plane as a scanner shows it, with the midline across the picture. Gives its pixel size."""
    plane = sonofetal.standard_plane(brain, name)
    Image.fromarray(np.rot90(plane.array[..., 0], turns).astype(np.uint8)).save(path)
    return float(plane.grid.spacing_mm[0])


@pytest.mark.parametrize("turns", [0, 2])
def test_a_cerebellar_image_gives_its_tcd_and_no_age_from_hc(fetus, brain, tmp_path, turns):
    pixel_mm = picture(brain, "transcerebellar", tmp_path / "a.png", turns)
    (result,) = sonofetal.run_head(tmp_path / "a.png", tmp_path / "out", pixel_size=pixel_mm)
    assert result.plane == "transcerebellar"
    assert result.tcd_mm == pytest.approx(true_mm(fetus, "tcd"), rel=0.05)
    assert np.linalg.norm(np.subtract(*result.tcd_ends_px)) * pixel_mm == pytest.approx(
        result.tcd_mm, abs=0.06
    )
    assert result.hc_mm and (result.age_weeks, result.hc_age_weeks, result.atrium_mm) == (None,) * 3
    (result,) = sonofetal.run_head(tmp_path / "a.png", tmp_path / "out", pixel_size=pixel_mm, age=26)
    assert (result.hc_z, result.bpd_centile) == (None, None) and result.tcd_z is not None


def test_a_corrected_plane_decides_what_is_measured(fetus, brain, tmp_path):
    pixel_mm = picture(brain, "transventricular", tmp_path / "a.png")
    (result,) = sonofetal.run_head(tmp_path / "a.png", tmp_path / "out", pixel_size=pixel_mm)
    assert result.plane in ("transthalamic", "transventricular")
    assert result.tcd_mm is None and result.hc_age_weeks == pytest.approx(26, abs=2.5)
    edit_json(tmp_path / "out/a/result.json", plane="Trans-ventricular")
    (result,) = sonofetal.measure(tmp_path / "out")
    assert (result.plane, result.origin) == ("transventricular", "corrected")
    assert result.atrium_mm == pytest.approx(true_mm(fetus, "right_atrium"), abs=1.3)
    assert result.atrium_ends_px[0][1] > 144, "the lower half is further from the probe"
