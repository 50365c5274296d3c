"""Whose work is it? A path may end in `=NAME`, for a name typed in it, or in `!` if untouched."""

import re
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labkit.course.grading.errors import GradingError
from labkit.course.grading.files import File, list_files
from labkit.course.grading.owners.piles import Contents
from labkit.course.grading.owners.roll import ASSUMED, MAX_NOTEBOOKS, notebooks_among, take_roll
from labkit.course.grading.roster import Entry, Roster

LESSONS = ["00_first_kernel", "06_tiled_matmul", "07_gram"]
ZERO, SIX, SEVEN = (f"{name}.ipynb" for name in LESSONS)
WHEN = "attempt_2026-03-01-09-30-00"


def roll_of(*paths, roster=None):
    """A notebook is lesson 06's, unless its path says 00 or 07."""
    contents = {}
    for text in paths:
        path, _, typed = text.removesuffix("!").partition("=")
        lessons = frozenset(re.findall(r"(?<![\d-])0[07](?!\d)", path)[:1] or ["06"])
        attempted = frozenset() if text.endswith("!") else lessons
        contents[File(tuple(path.split("/")), Path(path))] = Contents(lessons, (), attempted, typed)
    notebooks = {file: contents[file] for file in notebooks_among(contents)}
    return take_roll(list(contents), notebooks, LESSONS, roster)


def counts(*paths, roster=None):
    return {one.student: len(one.notebooks) for one in roll_of(*paths, roster=roster).submissions}


def roster_of(*rows, headings=("name", "studentid", "files")):
    cells = [dict(zip(headings, [*row.split(","), "", ""], strict=False)) for row in rows]
    entries = [Entry(line, one) for line, one in enumerate(cells, 2)]
    return Roster(Path("class.csv"), dict(zip(headings, headings, strict=True)), entries, None)


@pytest.mark.parametrize(
    "paths",
    [
        [f"ada_{SIX}", f"ada - {SEVEN}", "bo.ipynb"],
        [f"{SIX[:-6]}-ada.ipynb", "ada_lab2.ipynb", "bo.IPYNB.txt"],
        ["ada_00.ipynb", "ada_06.ipynb", "bo_06.ipynb"],
        ["ada.ipynb", "ada-Copy1.ipynb", "bo (1).ipynb"],
        ["ada.ipynb", "Ada_final_v2.ipynb", "bo.ipynb", f"{SIX}!"],
        ["00/ada.ipynb", "06/ada.ipynb", "06/bo.ipynb"],
        ["ada.ipynb", "extensions/ada_07.ipynb", "late submissions/bo.ipynb"],
        [f"ada/{SIX}", "ada/deep/er/anything.ipynb", "bo/Untitled.ipynb"],
        ["ada/tiles.ipynb", "ada/intro_00.ipynb", "bo/tiles.ipynb"],
        ["ada/draft.ipynb", "ada/final version.ipynb", "bo/three.ipynb"],
        [f"download/ada/{SIX}", f"download/ada/{SEVEN}", "download/bo.ipynb", "README.txt"],
        [*(f"COMP_301_2026_lab1/{name}.ipynb" for name in ("ada", "ada_07", "bo")), f"{SIX}!"],
        [f"Lab 3/all/ada/{SIX}", f"Lab 3/all/ada/{SEVEN}", f"Lab 3/all/bo/{SIX}"],
        [f"Section A/ada/{SIX}", f"Section A/ada/{SEVEN}", "late/bo.ipynb"],
        [f"ada.zip/work/{SIX}", f"ada.zip/work/{SEVEN}", f"bo.zip/{SIX}"],
        [f"submitted/ada/six/{SIX}", f"submitted/ada/seven/{SEVEN}", f"submitted/bo/six/{SIX}"],
        ["Monday/ada.ipynb=ada", "Monday/bo.ipynb=bo", f"{ZERO}=ada"],
        [
            f"ada_1_assignsubmission_file_/{SIX}",
            f"ada_1_assignsubmission_file_/bo_2_assignsubmission_file_.zip/{SEVEN}=bo",
            "ada_1_assignsubmission_onlinetext_/onlinetext.html",
            f"bo_2_assignsubmission_file_{SIX}",
        ],
        [
            f"first/ada_1_assignsubmission_file/{ZERO}",
            f"second/ada_9_assignsubmission_file/{SIX}",
            f"second/bo_8_assignsubmission_file/{SIX}",
        ],
        [f"ada_1001_77001_{SIX}", "ada_1001_77002_x-1.ipynb", f"bo_LATE_1002_77003_{SIX}"],
        [
            f"Lab_1_ada_{WHEN}.txt",
            f"Lab_1_ada_{WHEN}_{SIX}",
            f"Lab_1_ada_{WHEN[:-1]}9_{SEVEN}",
            f"Lab_1_bo_{WHEN}_work.zip/{SIX}",
        ],
        [
            f"101-9001 - ada - Mar 1, 2026 930 AM/{SIX}",
            f"101-9001 - ada - Mar 2, 2026 1130 PM - {SIX}",
            f"102-9001 - bo - 1 March 2026 0930/{SIX}",
            "index.html",
        ],
    ],
)
def test_each_layout_gives_one_row_a_student(paths):
    assert counts(*paths) == {"ada": 2, "bo": 1}


@pytest.mark.parametrize(
    ("paths", "students"),
    [
        ([f"ada/{SIX}", f"ada/{SEVEN}"], ["ada"]),
        (["ada/anything.ipynb"], ["ada"]),
        ([f"{SIX}!"], [SIX[:-6]]),
        ([f"{SIX}=Ada"], ["Ada"]),
        (["Zoë.ipynb", "Zoe\u0308_07.ipynb"], ["Zoë"]),
        (["student_06.ipynb", "student_05.ipynb"], ["student_05", "student_06"]),
        ([f"s_01_{SIX}", f"s_02_{SIX}"], ["s_01", "s_02"]),
        (["all/20260001.ipynb", "all/20260002.ipynb"], ["20260001", "20260002"]),
        (["all/05.ipynb", "all/06.ipynb", "all/08.ipynb"], ["05", "06", "08"]),
        ([f"group 1/{SIX}", f"group 2/{SIX}"], ["group 1", "group 2"]),
        (["li.ipynb", "li_wei.ipynb", "wei_li.ipynb"], ["li", "li_wei", "wei_li"]),
        (
            ["CS_179_100231_ada.ipynb", "CS_179_100232_bo.ipynb"],
            ["CS_179_100231_ada", "CS_179_100232_bo"],
        ),
        (
            [f"Lab 1_{who}_{WHEN}_{SIX}" for who in ("ada_byron", "ada_king")],
            ["ada_byron", "ada_king"],
        ),
        ([f"GPU_Kernels_{who}_{WHEN}_{SIX}" for who in "abc"], ["a", "b", "c"]),
        (["anon_aB3dE_501_x.ipynb", "LATE_anon_9xY2z_502_x.ipynb"], ["anon_9xY2z", "anon_aB3dE"]),
        (
            ["ada_1001_501_x.ipynb", "bo_1002_text.html", "cy_LATE_1003_link.html"],
            ["ada", "bo", "cy"],
        ),
        (["ada.ipynb=Ada King", "ak99.ipynb=Al King"], ["Ada King", "Al King (ak99)"]),
        ([f"{SIX}=Ada", f"{SIX[:-6]} (1).ipynb=Bo"], ["Ada", "Bo"]),
        (["ada.ipynb=Ada 1234", "late/ada.ipynb=Ada 1234"], ["Ada 1234"]),
    ],
)
def test_names(paths, students):
    assert list(counts(*paths)) == students


@pytest.mark.parametrize(
    "paths",
    [
        [f"Li Wei_11_assignsubmission_file_/{SIX}", f"Li Wei_12_assignsubmission_file_/{SIX}"],
        [f"weili_1001_5001_{SIX}", f"weili_1002_5002_{SIX}"],
        ["Section A/li.ipynb", "Section B/li.ipynb"],
    ],
)
def test_namesakes_keep_their_own_rows_and_are_told_apart(paths):
    first, second = roll_of(*paths).submissions
    assert first.student != second.student
    assert all(len(one.notebooks) == 1 and "Another" in one.notes[0] for one in (first, second))


@pytest.mark.parametrize(
    "doubtful",
    [
        ["Monday/ada.ipynb", "Monday/bo.ipynb"],
        ["Monday/ada.ipynb", "Monday/bo.ipynb!"],
        ["Monday/ada_00.ipynb", "Monday/bo.ipynb"],
        ["ada.ipynb", "late/ada.ipynb"],
        ["ada.ipynb", "Monday/ada.ipynb"],
        ["ada.ipynb", "ada_2.ipynb"],
        ["ada_00.ipynb", "lovelace_ada_06.ipynb"],
        ["ada00.ipynb", "ada06.ipynb"],
        ["ada.ipynb=Ada", "bo.ipynb=Ada"],
        ["ada_00.ipynb=Ada Byron", "ada_06.ipynb=Ada King"],
        ["cs_179_100231_ada.ipynb", "cs_179_100232_bo.ipynb"],
        ["Ada King_1_assignsubmission_file/x.ipynb", "king_ada.ipynb"],
        [SIX],
    ],
)
def test_what_is_ambiguous_is_named_and_the_roster_settles_it(doubtful):
    paths = [re.sub("[=!].*", "", text) for text in doubtful]
    with pytest.raises(GradingError, match="--roster") as error:
        roll_of("zed.ipynb", *doubtful)
    assert re.findall("^  (.*)", str(error.value), re.M) == sorted(paths)
    roster = roster_of("Zed", *(f"Person {n},,{path}" for n, path in enumerate(paths)))
    assert set(counts("zed.ipynb", *doubtful, roster=roster).values()) == {1}


@pytest.mark.parametrize(
    ("paths", "is_assumed"),
    [
        ([f"Monday/{SIX}", f"Monday/{SIX[:-6]} (1).ipynb"], True),
        ([f"Monday/{SIX}=Ada", f"Monday/{SIX[:-6]} (1).ipynb"], True),
        ([f"Monday/{SIX}", "Monday/ada.ipynb"], True),
        (["Monday/ada_00.ipynb", "Monday/bo.ipynb", "Tuesday/cy.ipynb"], True),
        ([f"Section A/{SIX}", f"Section A/{SEVEN}", f"Section B/{SIX}"], True),
        (["matrix.ipynb", "matrix (1).ipynb"], True),
        ([SIX, SEVEN], True),
        ([f"ada/{SIX}", f"ada/{SEVEN}"], False),
        ([f"ada/{SIX}", "ada/Untitled.ipynb!"], False),
        (["ada/old.ipynb=Ada", "ada/new.ipynb=Ada"], False),
        ([f"ada_1_assignsubmission_file_/{name}.ipynb" for name in ("old", "new")], False),
    ],
)
def test_a_row_that_could_be_several_students_says_so(paths, is_assumed):
    joined, *others = roll_of(*paths).submissions
    assert len(joined.notebooks) == 2 and (ASSUMED in joined.notes) == is_assumed
    assert not any(one.notes for one in others)


CLASS = roster_of("Ada Lovelace,0100231", "Bo Núñez,100232", "Li Wei,100233", "Li Wei,100234")


@pytest.mark.parametrize(
    "paths",
    [
        ["Monday/lovelace_ada.ipynb", "Tuesday/ADA (1).ipynb", "Monday/nunez.ipynb"],
        ["cs_179_100231_x.ipynb", "cs_179_100231_y.ipynb", "cs_179_100232_x.ipynb"],
        [f"{SIX}=ada lovelace", f"x/{SIX}=100231", f"y/{SIX}=Bo", f"z/{SIX}!"],
        ["lovelaceada_501_901_x.ipynb", "ada.ipynb", "núñezbo_502_902_x.ipynb=Ada Lovelace"],
    ],
)
def test_a_roster_names_each_file_and_shows_who_handed_in_nothing(paths):
    found = counts(*paths, roster=CLASS)
    assert found == {"Ada Lovelace": 2, "Bo Núñez": 1, "Li Wei (100233)": 0, "Li Wei (100234)": 0}


@pytest.mark.parametrize(
    ("paths", "cause"),
    [
        (["li_wei.ipynb"], r"may be from Li Wei \(100233\) or Li Wei \(100234\)"),
        (["ada_byron.ipynb"], "fits no one student"),
        (["bo.ipynb=Ada Lovelace"], "fits no one student"),
        ([f"{SIX}=Ada Lovelace 100232"], "fits no one student"),
        ([f"Ada Lovelace_{n}_assignsubmission_file/x.ipynb" for n in (1, 2)], "two accounts"),
    ],
)
def test_a_roster_does_not_guess(paths, cause):
    with pytest.raises(GradingError, match=cause):
        roll_of(*paths, roster=CLASS)


def test_a_platforms_own_ids_tell_namesakes_apart_and_show_a_stranger():
    roster = roster_of("Wei Li,501", "Wei Li,502", headings=("student", "id", "section"))
    found = counts("liwei_502_901_x.ipynb", "liwei_503_902_x.ipynb", roster=roster)
    assert found == {"liwei": 1, "Wei Li (501)": 0, "Wei Li (502)": 1}


def test_gradescopes_index_names_each_partner(tmp_path):
    (export := tmp_path / "assignment_7_export").mkdir()
    (export / "submission_metadata.yml").write_text(
        "submission_11:\n  :submitters:\n  - :name: Ada\n    :sid: '1'\n    :email: a@example.com\n"
        "  - :name: Bo\n    :sid:\n    :email: b@example.com\n  :score: 0.0\n"
        "submission_12:\n  :submitters:\n  - :name: Cy\n    :sid: 007\n",
        encoding="utf-8",
    )
    for folder in "submission_11", "submission_12":
        (export / folder).mkdir()
        (export / folder / SIX).touch()
    files = list_files(tmp_path)
    roll = take_roll(files, dict.fromkeys(notebooks_among(files), Contents()), LESSONS)
    found = {one.student: [file.parts[1] for file in one.notebooks] for one in roll.submissions}
    assert found == {"Ada": ["submission_11"], "Bo": ["submission_11"], "Cy": ["submission_12"]}


def test_a_student_without_a_notebook_keeps_a_row_and_stray_files_are_listed():
    roll = roll_of("ada.ipynb", "bo/", "bo/lab.pdf", "cy/", "roster.csv", f"{SIX}!")
    assert [one.notes for one in roll.submissions] == [
        [],
        ["No notebook was handed in, only lab.pdf."],
        ["No notebook was handed in."],
    ]
    assert roll.left_out == ["roster.csv", SIX]


def test_nothing_in_a_solutions_folder_is_a_students_work():
    found = counts("ada/mine.ipynb", "ada/solutions/x-Copy1.ipynb", f"bo/Solutions copy/{SIX}")
    assert found == {"ada": 1, "bo": 0}


def test_too_many_notebooks_are_refused_by_name():
    paths = (f"ada/Untitled{n}.ipynb" for n in range(MAX_NOTEBOOKS + 1))
    ada, _ = roll_of(*paths, "bo.ipynb").submissions
    assert not ada.notebooks and "limit" in ada.notes[0]


PEOPLE = ["ada lovelace", "zoë müller", "王伟", "grace", "o'neil pat", "s1234567", "li wei"]
SPELLINGS = [str, str.title, str.upper, lambda name: unicodedata.normalize("NFD", name)]
WRAPPERS = ["", "COMP_301_2026_lab1/", "GPU course/all/"]
COPIES = ["", "-Copy1", " (1)", "_final"]
# Each gives a path for a person, their id, a lesson and the mark of a copy.
DOCUMENTED = [
    "{name}_{number}{copy}.ipynb",
    "{name}_{lesson}{copy}.ipynb",
    "{name}/work/{lesson}{copy}.ipynb",
    "{name}.zip/{lesson}{copy}.ipynb",
    "{number}/{name}{copy}.ipynb",
    "{late}{name} - {lesson}{copy}.ipynb",
    "Section {parity}/{name}/{lesson}{copy}.ipynb",
    "{plain}_{id}_assignsubmission_file/{lesson}{copy}.ipynb",
    "{id}-9001 - {plain} - Mar {day}, 2026 930 AM/{lesson}{copy}.ipynb",
    "Lab 1_{plain}_attempt_2026-03-0{day}-09-30-00_{lesson}{copy}.ipynb",
]
AWKWARD = [
    "Day {parity}x/{name}_{number}{copy}.ipynb",
    "cs_179_{id}_{name}_{number}{copy}.ipynb",
    "{id}/Downloads/{lesson}{copy}.ipynb",
]


@st.composite
def classes(draw, layouts):
    """Paths in any order, each with its owner."""
    layout, wrapper = draw(st.sampled_from(layouts)), draw(st.sampled_from(WRAPPERS))
    owners = {}
    for person in draw(st.lists(st.sampled_from(PEOPLE), min_size=4, unique=True)):
        place = PEOPLE.index(person)
        for lesson in sorted({LESSONS[1], draw(st.sampled_from(LESSONS))}):
            for copy in sorted(draw(st.sets(st.sampled_from(COPIES), min_size=1, max_size=2))):
                name = draw(st.sampled_from(SPELLINGS))(person).replace(
                    " ", draw(st.sampled_from(" _-"))
                )
                path = layout.format(
                    name=name, plain=person, lesson=lesson, number=lesson[:2], copy=copy,
                    id=100231 + place, parity=place % 2, day=1 + len(copy),
                    late=["", "extensions/", "late submissions/"][place % 3],
                )  # fmt: skip
                owners[wrapper + path] = person
    return dict(draw(st.permutations(sorted(owners.items()))))


def assert_one_row_each(owners, roll):
    rows = [{file.name for file in one.notebooks} for one in roll.submissions if one.notebooks]
    wanted = [{path for path in owners if owners[path] == one} for one in {*owners.values()}]
    assert sorted(map(sorted, rows)) == sorted(map(sorted, wanted))


@settings(max_examples=100)
@given(classes(DOCUMENTED), st.booleans())
def test_a_documented_layout_needs_no_option(owners, with_handout):
    assert_one_row_each(owners, roll_of(*owners, *[f"{SIX}!"] * with_handout))


@settings(max_examples=100)
@given(classes(AWKWARD), st.randoms(use_true_random=False))
def test_any_other_is_right_or_refused_whoever_typed_a_name(owners, rng):
    paths = [f"{path}={person * (rng.random() < 0.8)}" for path, person in owners.items()]
    try:
        assert_one_row_each(owners, roll_of(*paths))
    except GradingError as error:
        assert "--roster" in str(error)


@settings(max_examples=100)
@given(classes(DOCUMENTED + AWKWARD))
def test_a_roster_settles_every_layout(owners):
    roster = roster_of(*(f"{person.title()},{100231 + n}" for n, person in enumerate(PEOPLE)))
    assert_one_row_each(owners, roll := roll_of(*owners, roster=roster))
    assert len(roll.submissions) == len(PEOPLE)
