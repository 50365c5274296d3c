"""Sort files into people with no roster: by a platform's accounts, by labels, and by typed names.

Files that no platform accounts for are grouped by their outermost label, less any that the whole
class shares. A group is one person unless something says that it may not be, such as two labels
inside it on copies of one lesson. Then the names typed in the notebooks have to settle it. Last,
two groups whose names are alike must be shown to be different people. A group that nothing shows to
be either one person or several stays whole, and is marked as assumed.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import chain, takewhile
from typing import TypeVar

from labkit.course.grading.files import File, stem_of
from labkit.course.grading.owners.labels import Label, Labeller, section_of
from labkit.course.grading.owners.names import Directory, includes, printable, words_of
from labkit.course.grading.owners.piles import Doubt, Notebooks, Pile
from labkit.course.grading.owners.platforms import MOODLE, Accounts

Item = TypeVar("Item")


class Layout:
    """`piles` has a pile for each person, unless there are `doubts`."""

    def __init__(
        self,
        accounts: Accounts,
        loose: Sequence[File],
        like_canvas: Sequence[File],
        notebooks: Notebooks,
        labeller: Labeller,
    ) -> None:
        self.doubts: list[Doubt] = []
        self._notebooks, self._like_canvas = notebooks, set(like_canvas)
        self._labels = self._unwrapped({file: labeller.labels(file) for file in loose})
        self._has_named_files = any(
            label.depth == len(file.parts) - 1
            for file, labels in self._labels.items()
            for label in labels[:1]
        )
        self._typed_only: set[Pile] = set()  # those whose paths settled nothing
        known = list(self._by_account(accounts))
        named = list(self._by_typed_name([*self._by_label(), *self._unlabelled()]))
        self._doubt_alike(named, known)
        self.piles = [*known, *named]

    def _by_account(self, accounts: Accounts) -> Iterator[Pile]:
        """Moodle gives a student a new id for each assignment, and so in each download."""
        for namesakes in _grouped(accounts, lambda one: (one.platform, one.name)):
            people = _grouped(namesakes, lambda account: account.id)
            owned = [[file for one in person for file in accounts[one]] for person in people]
            downloads = {account.download for account in namesakes}
            is_renumbered = namesakes[0].platform == MOODLE and len(downloads) > 1
            if is_renumbered and len(downloads) < len(people):
                self._doubt(chain(*owned), "may be from any of several students of that name")
            elif is_renumbered and not self._notebooks.share_a_lesson(owned):
                people, owned = [namesakes], [[*chain(*owned)]]
            for (account, *_), files in zip(people, owned, strict=True):
                yield Pile(account.name, files, account.id)

    def _unwrapped(self, labels: dict[File, list[Label]]) -> dict[File, list[Label]]:
        """Without the labels of the folders around the whole class."""
        keys = {file: [label.key for label in found] for file, found in labels.items()}
        paths = [keys[file] for file in labels if keys[file] and file in self._notebooks]
        columns = map(set, zip(*paths, strict=False))
        shared = [key for (key,) in takewhile(lambda column: len(column) == 1, columns)]
        size = len(shared)
        if len({path[size] for path in paths if path[size:]}) < 2:
            return labels
        return {file: labels[file][size:] if keys[file][:size] == shared else [] for file in labels}

    def _by_label(self) -> Iterator[Pile]:
        labelled = filter(self._labels.get, self._labels)
        for namesakes in _grouped(labelled, lambda file: self._labels[file][0].key):
            is_in_sections = all(map(section_of, namesakes))
            for files in _grouped(namesakes, section_of) if is_in_sections else [namesakes]:
                label = self._labels[files[0]][0]
                pile = Pile(label.text, files, "/".join(files[0].parts[: label.depth + 1]))
                yield from self._settled(pile, self._cause_for_doubt(files))

    def _unlabelled(self) -> Iterator[Pile]:
        """A notebook with no label is a team's, or the only student's, or else needs a name."""
        taken = {section_of(file) for file, labels in self._labels.items() if labels}
        nameless = (file for file in self._notebooks if self._labels.get(file) == [])
        strays = []
        for files in _grouped(nameless, section_of):
            if (team := section_of(files[0])) and team not in taken:
                yield from self._settled(Pile(printable(team), files), "")
            else:
                strays += files
        attempts = ([file] for file in self._notebooks.attempts(strays))
        if len(strays) < len(self._notebooks) or self._notebooks.share_a_lesson(attempts):
            yield from self._settled(Pile("", strays), "has no name on it")
        elif strays:
            name = strays[0].path.resolve().parent.name if strays[1:] else strays[0].parts[0]
            name = self._notebooks.typed_name(strays) or printable(stem_of(name))
            yield from self._settled(Pile(name, strays), "")

    def _cause_for_doubt(self, files: list[File]) -> str:
        notebooks = self._notebooks
        if self._like_canvas.intersection(files):
            return "is named as Canvas names files, but its id may be a course's"
        if notebooks.share_a_lesson(_grouped(notebooks.attempts(files), self._folder_of)):
            return "may be one student's second try, or a namesake's work"
        lessons = [file for file in files if notebooks.lessons([file])]
        paths = set(map(self._inner_keys, lessons))
        ends = paths - {path[:size] for path in paths for size in range(len(path))}
        inner = _grouped(
            (one for one in lessons if self._inner_keys(one) in ends), self._inner_keys
        )
        if len(inner) > 1 and (self._has_named_files or notebooks.share_a_lesson(inner)):
            return "lies in a folder that may be one student's, or several students'"
        return ""

    def _settled(self, pile: Pile, cause: str) -> Iterator[Pile]:
        """The pile if it is one person's; if not, a pile for each name that was typed in it."""
        notebooks = self._notebooks
        typed = {file: notebooks.typed_name([file]) for file in pile.files}
        fullest = notebooks.typed_name(pile.files)
        if not cause and all(includes(fullest, name) for name in typed.values()):
            pile.is_assumed = self._could_be_several(notebooks.attempts(pile.files))
            yield pile
            return
        files = [
            file
            for file in pile.files
            if typed[file]
            or notebooks.attempts([file])
            or (notebooks.lessons([file]) and self._inner_keys(file))
        ]
        if cause and all(map(typed.get, files)):
            for same in _grouped(files, lambda file: (_key(typed[file]), self._folder_of(file))):
                self._typed_only.add(part := Pile(typed[same[0]], same, same[0].name))
                yield part
        else:
            self._doubt(files, cause or "is filed with another that has a different typed name")

    def _could_be_several(self, attempts: list[File]) -> bool:
        """One student's drafts look just like the unsigned work of several who share a folder."""
        notebooks = self._notebooks
        if len(attempts) < 2 or all(notebooks.typed_name([file]) for file in attempts):
            return False
        return (
            notebooks.share_a_lesson([file] for file in attempts)
            or len(set(map(self._inner_keys, attempts))) > 1
            or not self._labels[attempts[0]]
        )

    def _by_typed_name(self, piles: list[Pile]) -> Iterator[Pile]:
        """One name on different lessons is one student. On the same lesson, it needs an id."""
        notebooks = self._notebooks
        for same in _grouped(piles, lambda pile: _key(notebooks.typed_name(pile.files)) or pile):
            files = [file for pile in same for file in pile.files]
            typed, name = notebooks.typed_name(files), same[0].name
            is_sure = re.search(r"\d{3}", typed) and len({*same} - self._typed_only) < 2
            if not is_sure and notebooks.share_a_lesson(notebooks.attempts(p.files) for p in same):
                self._doubt(files, "has the same typed name as another, so one may be a copy")
            if typed:
                name = typed if includes(typed, name) else f"{typed} ({name})"
            yield Pile(name, files, same[0].origin, is_assumed=any(p.is_assumed for p in same))

    def _doubt_alike(self, named: list[Pile], known: list[Pile]) -> None:
        """Names such as `ada` and `lovelace_ada` are two people's only on copies of one lesson.

        Not even then are `ada` and `ada_2`, or `ada` and `Monday/ada`, or `ada` and Ada's account.
        """
        directory: Directory[Pile] = Directory()
        for pile in *named, *known:
            directory.add(pile.name, pile)
        notebooks, accounts = self._notebooks, set(known)
        for pile in named:
            mine = notebooks.attempts(pile.files)
            words = (word for word in words_of(pile.name) if word not in notebooks.lessons(mine))
            alike = directory.exactly(pile.name) | directory.partly(" ".join(words))
            spellings = {key for file in mine for key in self._inner_keys(file)}
            spellings |= {re.sub(r"[ _.-]+\d\d?$", "", pile.name)} - {pile.name}
            same = {other for name in spellings for other in directory.exactly(name)}
            for other in (same | alike) - {pile} if mine else ():
                theirs = notebooks.attempts(other.files)
                if other in accounts or not self._are_two(mine, theirs, other in same):
                    self._doubt([*mine, *theirs], "has a name like another's, so may be theirs")

    def _are_two(self, first: list[File], second: list[File], have_one_name: bool) -> bool:
        notebooks = self._notebooks
        if not second or (notebooks.typed_name(first) and notebooks.typed_name(second)):
            return True
        sections = {section_of(first[0]), section_of(second[0])} - {""}
        is_unread = not (notebooks.lessons(first) and notebooks.lessons(second))
        are_apart = is_unread or len(sections) > 1 or notebooks.share_a_lesson([first, second])
        return are_apart and not have_one_name

    def _doubt(self, files: Iterable[File], cause: str) -> None:
        self.doubts.append(Doubt([file for file in files if file in self._notebooks], cause))

    def _folder_of(self, file: File) -> tuple[str, ...]:
        """What holds the file or folder that has the person's name."""
        return file.parts[: self._labels[file][0].depth] if self._labels[file] else file.parts

    def _inner_keys(self, file: File) -> tuple[str, ...]:
        """The labels after the first, less those that repeat it."""
        labels = self._labels[file]
        return tuple(label.key for label in labels[1:] if not includes(label.text, labels[0].text))


def _key(name: str) -> frozenset[str]:
    return frozenset(words_of(name))


def _grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())
