"""The works that a methods paragraph may cite, as text and as BibTeX."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sonofetal.study.measures import Measure

_CITATION = re.compile(r"\[(@\w+(?:; @\w+)*)\]")


@dataclass(frozen=True)
class Reference:
    authors: str
    """As in BibTeX: "Family, I. N. and ...". After six, the rest are "others"."""
    title: str
    within: str
    """The journal, or the book."""
    year: int
    volume: str
    pages: str
    doi: str
    is_chapter: bool = False

    @property
    def short(self) -> str:
        families = [author.partition(",")[0] for author in self.authors.split(" and ")]
        return (
            f"{families[0]} et al. {self.year}" if families[2:] else f"{' and '.join(families)} {self.year}"
        )

    @property
    def text(self) -> str:
        names = [re.sub(r"[.,]|(?<=\.) ", "", author) for author in self.authors.split(" and ")]
        authors = ", ".join(names).replace("others", "et al")
        return (
            f"{authors}. {self.title}. {self.within} {self.year};{self.volume}:{self.pages}. doi:{self.doi}"
        )

    def bibtex(self, key: str) -> str:
        fields = {
            "author": self.authors,
            "title": f"{{{self.title}}}",
            "booktitle" if self.is_chapter else "journal": self.within,
            "year": self.year,
            "volume": self.volume,
            "pages": self.pages.replace("-", "--"),
            "doi": self.doi,
        }
        return _entry("inproceedings" if self.is_chapter else "article", key, fields)


_UOG = "Ultrasound in Obstetrics and Gynecology"
REFERENCES = {
    "namburete2018": Reference(
        "Namburete, A. I. L. and Xie, W. and Yaqub, M. and Zisserman, A. and Noble, J. A.",
        "Fully-automated alignment of 3D fetal brain ultrasound to a canonical reference space using "
        "multi-task learning",
        "Medical Image Analysis",
        2018,
        "46",
        "1-14",
        "10.1016/j.media.2018.02.006",
    ),
    "oguz2018": Reference(
        "Oguz, B. U. and Wang, J. and Yushkevich, N. and Pouch, A. and Gee, J. and Yushkevich, P. A. "
        "and others",
        "Combining deep learning and multi-atlas label fusion for automated placenta segmentation from 3DUS",
        "DATRA/PIPPI 2018, Lecture Notes in Computer Science",
        2018,
        "11076",
        "138-148",
        "10.1007/978-3-030-00807-9_14",
        is_chapter=True,
    ),
    "wang2013": Reference(
        "Wang, H. and Yushkevich, P. A.",
        "Multi-atlas segmentation with joint label fusion and corrective learning: an open source "
        "implementation",
        "Frontiers in Neuroinformatics",
        2013,
        "7",
        "27",
        "10.3389/fninf.2013.00027",
    ),
    "papageorghiou2014": Reference(
        "Papageorghiou, A. T. and Ohuma, E. O. and Altman, D. G. and Todros, T. and Cheikh Ismail, L. and "
        "Lambert, A. and others",
        "International standards for fetal growth based on serial ultrasound measurements: the Fetal Growth "
        "Longitudinal Study of the INTERGROWTH-21st Project",
        "The Lancet",
        2014,
        "384",
        "869-879",
        "10.1016/S0140-6736(14)61490-2",
    ),
    "papageorghiou2016": Reference(
        "Papageorghiou, A. T. and Kemp, B. and Stones, W. and Ohuma, E. O. and Kennedy, S. H. and "
        "Purwar, M. and others",
        "Ultrasound-based gestational-age estimation in late pregnancy",
        _UOG,
        2016,
        "48",
        "719-726",
        "10.1002/uog.15894",
    ),
    "rodriguez2021": Reference(
        "Rodriguez-Sibaja, M. J. and Villar, J. and Ohuma, E. O. and Napolitano, R. and Heyl, S. and "
        "Carvalho, M. and others",
        "Fetal cerebellar growth and Sylvian fissure maturation: international standards from Fetal Growth "
        "Longitudinal Study of INTERGROWTH-21st Project",
        _UOG,
        2021,
        "57",
        "614-623",
        "10.1002/uog.22017",
    ),
    "napolitano2020": Reference(
        "Napolitano, R. and Molloholli, M. and Donadono, V. and Ohuma, E. O. and Wanyonyi, S. Z. and "
        "Kemp, B. and others",
        "International standards for fetal brain structures based on serial ultrasound measurements from "
        "Fetal Growth Longitudinal Study of INTERGROWTH-21st Project",
        _UOG,
        2020,
        "56",
        "359-370",
        "10.1002/uog.21990",
    ),
    "bland1986": Reference(
        "Bland, J. M. and Altman, D. G.",
        "Statistical methods for assessing agreement between two methods of clinical measurement",
        "The Lancet",
        1986,
        "327",
        "307-310",
        "10.1016/S0140-6736(86)90837-8",
    ),
    "bland1996": Reference(
        "Bland, J. M. and Altman, D. G.",
        "Measurement error",
        "BMJ",
        1996,
        "313",
        "744",
        "10.1136/bmj.313.7059.744",
    ),
    "mcgraw1996": Reference(
        "McGraw, K. O. and Wong, S. P.",
        "Forming inferences about some intraclass correlation coefficients",
        "Psychological Methods",
        1996,
        "1",
        "30-46",
        "10.1037/1082-989X.1.1.30",
    ),
    "royston1998": Reference(
        "Royston, P. and Wright, E. M.",
        "How to construct 'normal ranges' for fetal variables",
        _UOG,
        1998,
        "11",
        "30-38",
        "10.1046/j.1469-0705.1998.11010030.x",
    ),
}
_OF_CHART = {
    **dict.fromkeys(("hc", "bpd", "ofd"), "papageorghiou2014"),
    "tcd": "rodriguez2021",
    **dict.fromkeys(("atrium", "cisterna_magna"), "napolitano2020"),
}


def cite_charts(measures: Sequence[Measure]) -> str:
    keys = dict.fromkeys(f"@{_OF_CHART[measure.stem]}" for measure in measures)
    return f"[{'; '.join(keys)}]"


def with_citations(text: str) -> tuple[str, dict[str, Reference]]:
    """The text with each `[@key; @key]` as authors and year, and the works that it cites."""
    cited: dict[str, Reference] = {}

    def spelled(match: re.Match[str]) -> str:
        keys = match[1].replace("@", "").split("; ")
        if not REFERENCES.keys() >= set(keys):
            return match[0]  # It is in a name that the user gave.
        cited.update({key: REFERENCES[key] for key in keys})
        return f"({'; '.join(REFERENCES[key].short for key in keys)})"

    return _CITATION.sub(spelled, text), cited


def bibliography(cited: dict[str, Reference], version: str) -> str:
    title = "{sonofetal: 3D obstetric ultrasound, from the scanner's files to a checked table}"
    software = {"author": "{The sonofetal developers}", "title": title, "note": f"Version {version}"}
    entries = [reference.bibtex(key) for key, reference in cited.items()]
    return "\n".join([_entry("misc", "sonofetal", software), *entries])


def _entry(kind: str, key: str, fields: dict) -> str:
    lines = [f"  {name} = {{{value}}},\n" for name, value in fields.items()]
    return f"@{kind}{{{key},\n{''.join(lines)}}}\n"
