"""Gives each kernel a class, by the rules in `kernel_classes.toml` and in the user's own file."""

import hashlib
import os
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streamscope.profiler.errors import StreamscopeError
from streamscope.profiler.readers.typed_tables import fields
from streamscope.profiler.readers.typed_tables.callers import phases
from streamscope.profiler.tables.columns import (
    NONE,
    Array,
    distinct_rows,
    take_known,
    to_numpy,
    with_columns,
)
from streamscope.profiler.tables.profile import Profile, column, linked_from, names, of_kind
from streamscope.profiler.tables.schemas import KERNEL_CLASSES, OPERATOR, TRAINING_PHASES, Kind
from streamscope.profiler.tables.text_column import TextColumn

USER_FILE_VARIABLE = "STREAMSCOPE_KERNEL_CLASSES"
_BUILT_IN = Path(__file__).with_name("kernel_classes.toml")
_COMMUNICATION, _OTHER = KERNEL_CLASSES.index("communication"), KERNEL_CLASSES.index("other")
_KEYS = ("names", "operators", "types", "phases")
# As in `aclnnMm_MatMulCommon_MatMulV2`, `trans_Cast_10` and `Conv2D4`.
_TYPE_IN_NAME = r"^(?:aclnn\w*_|trans_|.*/)?(?P<type>[A-Z][A-Za-z0-9]*)(?:_\d+|-op\d+)?$"


class Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    kernel_class: str = msgspec.field(name="class")
    names: tuple[str, ...] = ()
    operators: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    phases: tuple[str, ...] = ()
    except_names: tuple[str, ...] = ()


class _RuleFile(msgspec.Struct, forbid_unknown_fields=True):
    rule: tuple[Rule, ...] = ()


def rules() -> tuple[Rule, ...]:
    """Return the user's rules, and then the built-in ones."""
    user_file = os.environ.get(USER_FILE_VARIABLE)
    files = [Path(os.path.expanduser(user_file))] if user_file else []  # noqa: PTH111
    try:
        return tuple(
            rule for file in (*files, _BUILT_IN) for rule in _parse(file, file.read_bytes())
        )
    except OSError as error:
        raise StreamscopeError(
            f"The kernel classes in {error.filename} cannot be read: {error.strerror}. "
            f"Correct {USER_FILE_VARIABLE}, or unset it."
        ) from error


def rules_digest() -> str:
    """Return a text that changes whenever the rules do."""
    return hashlib.sha256(msgspec.json.encode(rules())).hexdigest()


@lru_cache(8)
def _parse(file: Path, content: bytes) -> tuple[Rule, ...]:
    invalid = f"The kernel classes in {file} are not valid"
    try:
        parsed = msgspec.toml.decode(content, type=_RuleFile).rule
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise StreamscopeError(f"{invalid}: {error}.") from error
    for number, rule in enumerate(parsed, 1):
        if problem := _problem(rule):
            raise StreamscopeError(f"{invalid}: rule {number} {problem}.")
    return parsed


def _problem(rule: Rule) -> str | None:
    if rule.kernel_class not in KERNEL_CLASSES:
        return f"has the class {rule.kernel_class!r}. Choose from {', '.join(KERNEL_CLASSES)}"
    if not (patterns := [pattern for key in _KEYS for pattern in getattr(rule, key)]):
        return "needs `names` or `operators`, or else `types` or `phases`"
    for pattern in (*patterns, *rule.except_names):
        try:
            if _matches(pa.array([""]), (pattern,))[0]:
                return f"has the pattern {pattern!r}, which matches an empty name"
        except pa.ArrowInvalid as error:
            return f"has the pattern {pattern!r}. {error}"
    return None


def _matches(texts: pa.Array, patterns: tuple[str, ...]) -> Array:
    matches = np.zeros(len(texts), bool)
    for pattern in patterns:
        matches |= to_numpy(pc.match_substring_regex(texts, f"(?i){pattern}"))
    return matches


def _of_kernels(profile: Profile, ids: Array, key: str) -> TextColumn:
    """Return the texts of the kernels that a rule's key is searched in."""
    if key == "types":
        return _types(profile, ids)
    if key == "phases":
        return TextColumn(phases(profile)[ids] - NONE, pa.array(["", *TRAINING_PHASES]))
    named = linked_from(profile, OPERATOR)[ids] if key == "operators" else ids
    texts = pa.concat_arrays([pa.array([""]), names(profile)])
    return TextColumn(take_known(column(profile, "name"), named) - NONE, texts).compact()


def _types(profile: Profile, ids: Array) -> TextColumn:
    """Return Ascend's type of each kernel. Where it is not recorded, the kernel's name holds it."""
    if not fields.keys_of(profile, "operator_type"):
        return TextColumn(np.zeros(len(ids), np.int8), pa.array([""]))
    stated = fields.or_null(fields.texts(profile, ids, "operator_type")[0])
    named = _of_kernels(profile, ids, "names")
    in_name = pc.struct_field(pc.extract_regex(named.texts, _TYPE_IN_NAME), "type")
    return TextColumn.of(pc.coalesce(stated, in_name.take(named.codes)))


def _classify(profile: Profile, ids: Array, by_rules: tuple[Rule, ...]) -> Array:
    """Return each kernel's position in `KERNEL_CLASSES`. Each distinct case is tested once."""
    if not len(ids):
        return ids
    keys = [key for key in _KEYS if key == "names" or any(getattr(r, key) for r in by_rules)]
    texts = {key: _of_kernels(profile, ids, key) for key in keys}
    example, case = distinct_rows(*(of_key.codes for of_key in texts.values()))

    def found(key: str, patterns: tuple[str, ...]) -> Array:
        return _matches(texts[key].texts, patterns)[texts[key].codes[example]]

    classes = np.full(len(example), _OTHER, np.int32)
    for rule in reversed(by_rules):
        matches = np.any([found(key, getattr(rule, key)) for key in keys], axis=0)
        matches &= ~found("names", rule.except_names)
        classes[matches] = KERNEL_CLASSES.index(rule.kernel_class)
    return classes[case]


def kernel_classes(profile: Profile, ids: Array) -> Array:
    """Return these kernels' classes. Communication is what the slices' column says it is."""
    other_rules = tuple(rule for rule in rules() if rule.kernel_class != "communication")
    communicates = column(profile, "communication")[ids]
    return np.where(communicates, _COMMUNICATION, _classify(profile, ids, other_rules))


def with_communication_marked(profile: Profile) -> Profile:
    """Return a measured profile with its kernels' `communication` set by the present rules."""
    if profile.metadata.evidence != "measured":
        return profile
    all_rules, ids = rules(), of_kind(profile, Kind.KERNEL)
    last = max(at for at, rule in enumerate(all_rules) if rule.kernel_class == "communication")
    marks = column(profile, "communication").copy()
    marks[ids] = _classify(profile, ids, all_rules[: last + 1]) == _COMMUNICATION
    if np.array_equal(marks, column(profile, "communication")):
        return profile
    return replace(profile, slices=with_columns(profile.slices, communication=marks))
