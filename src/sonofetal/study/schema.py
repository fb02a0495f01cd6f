"""The JSON Schema of `result.json`. `python -m sonofetal.study.schema FILE` writes it."""

import sys
from pathlib import Path
from typing import Any

from sonofetal.io.atomic import write_json
from sonofetal.study.kinds import BRAIN, HEAD, KINDS
from sonofetal.study.measures import Measure, measures_of
from sonofetal.study.result import FORMAT_VERSION, Result

Schema = dict[str, Any]
_NUMBER = {"type": "number"}
_TEXT = {"type": "string"}


def _list(item: Schema, length: int | None = None) -> Schema:
    return {"type": "array", "items": item} | ({"minItems": length, "maxItems": length} if length else {})


def _by_name(item: Schema) -> Schema:
    return {"type": "object", "additionalProperties": item}


_VECTOR = _list(_NUMBER, 3)
_MATRIX = _list(_list(_NUMBER, 4), 4)
_COMMON = {
    "case": "The name of the case's folder.",
    "status": "A refused scan has no measurements.",
    "reason": "Why it is to be reviewed, or was refused.",
    "flags": "Short codes for facts about the scan or the result.",
    "origin": "Whether a person's correction was measured.",
    "corrected": "The parts that a person corrected.",
    "decision": "As in decisions.csv when the folder was last brought up to date.",
    "command": "The command that made it.",
    "source": "The scan's path, from the results folder.",
    "manifest": "The other cells of the scan's row, by heading.",
    "files": "The case's other files.",
    "checksums": "The CRC-32 of each of them.",
    "fingerprint": "A hash of all that the prediction depends on.",
    "format_version": "Of this file.",
    "versions": "Of sonofetal and its main libraries.",
}
_DETAILS: dict[str, tuple[Schema, str]] = {
    "spacing_mm": (_list(_NUMBER), "The voxel size; or the pixel size, across and down."),
    "spacing_source": (_TEXT, "Where that came from."),
    "scan_to_brain": (_MATRIX, "Rigid, from the scan's RAS millimetres to the canonical frame."),
    "scale": (_NUMBER, "The factor that brings the brain to the reference volume."),
    "left_right": (_TEXT, "Whether the fetus's left and right are verified."),
    "planes": (
        _by_name(_list(_NUMBER, 4)),
        "Each standard plane: ax + by + cz + d = 0, in the scan's frame.",
    ),
    "beam_in_brain": (_VECTOR, "The middle beam's direction, in the canonical frame."),
    "beam_direction": (_VECTOR, "The middle beam's direction, in the scan's frame."),
    "centre_px": (_list(_NUMBER, 2), "The centre of the skull's ellipse, as column and row."),
    "factors": (_by_name(_MATRIX), "Slice method: the four factors of scan_to_brain."),
    "eye_mm": (_VECTOR, "Slice method: the eye that was found."),
    "ellipsoid_radii_mm": (_VECTOR, "Slice method: of the ellipsoid that was fitted to the skull."),
    "label_ml": (_by_name(_NUMBER), "Each segment's volume, by label value."),
    "atlases": (_list(_TEXT), "Those that were fused, the best first."),
    "atlases_stamp": (_TEXT, "A hash of the atlases' files."),
    "fusion": ({"type": "object"}, "The fusion's settings."),
    "segment": (_TEXT, "The structure that was chosen in each label."),
    "method": (_TEXT, "A brain's method of alignment."),
    "model_trained_on": (_list(_TEXT), "The kinds of data that the model has seen."),
    "aligned_voxel_mm": (_NUMBER, "The voxel size of aligned.nii.gz."),
    "scaled": ({"type": "boolean"}, "Whether size is removed from aligned.nii.gz."),
    "trace": (_list(_TEXT), "For a bug report: the places in sonofetal that an error passed through."),
}


def result_schema() -> Schema:
    """The JSON Schema (2020-12) of `result.json`, for every command.

    Examples
    --------
    >>> result_schema()["properties"]["hc_mm"]["description"]
    'HC, mm. In results of the kinds brain, head.'
    """
    own = Result.model_json_schema()
    properties = {name: own["properties"][name] | {"description": text} for name, text in _COMMON.items()}
    for common in properties.values():
        del common["title"]
    measures = {measure.name: measure for kind in KINDS.values() for measure in measures_of(kind)}
    properties |= {name: _of_measure(measure) for name, measure in measures.items()}
    for kind, size, frame in ((BRAIN, 3, "the scan's RAS millimetres"), (HEAD, 2, "column and row")):
        for name in (*kind.caliper_fields, *kind.ends_fields.values()):
            properties[name] = _optional(_list(_list(_NUMBER, size), 2), f"The two calipers, in {frame}.")
    properties |= {name: _optional(*detail) for name, detail in _DETAILS.items()}
    properties["provenance"] = {"type": "object", "description": "sonofetal's own record. Do not rely on it."}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"sonofetal's result.json, format {FORMAT_VERSION}",
        "description": "A measurement that the scan does not show is null. Later releases may add fields.",
        "type": "object",
        "required": [*_COMMON, "provenance"],
        "properties": properties,
        "patternProperties": {
            "^(?!label_ml$).+_ml$": _optional(_NUMBER, "The volume of a segment or structure, mL."),
            "_sha256$": _TEXT | {"description": "Of a model's model.json."},
        },
    }


def _optional(schema: Schema, description: str) -> Schema:
    return schema | {"type": [schema["type"], "null"], "description": description}


def _of_measure(measure: Measure) -> Schema:
    is_text = measure.digits is None and measure.name != "label_next"
    kinds = ", ".join(kind.name for kind in measure.kinds)
    return _optional(_TEXT if is_text else _NUMBER, f"{measure.heading}. In results of the kinds {kinds}.")


if __name__ == "__main__":
    write_json(Path(sys.argv[1]), result_schema())
