"""Looks into a profile by name, so that tests need not know row numbers."""

import json


def rows(profile, table="slices"):
    """Each row with its id, its track's row as `lane`, and its arguments decoded."""
    tracks, texts = profile.tracks.to_pylist(), profile.arguments["json"].to_pylist()
    found = getattr(profile, table).to_pylist()
    for id, row in enumerate(found):
        row.update(id=id, lane=tracks[row["track"]])
        if row.get("arguments") is not None:
            row["arguments"] = json.loads(texts[row["arguments"]])
    return found


def named(profile, name):
    """The one slice whose name starts so."""
    (found,) = (row for row in rows(profile) if row["name"].startswith(name))
    return found


def names(profile):
    return sorted(profile.slices["name"].to_pylist())


def links(profile):
    name = profile.slices["name"].to_pylist()
    return {
        (name[link["source"]], link["kind"], name[link["target"]])
        for link in profile.links.to_pylist()
    }


def warnings(profile):
    return " ".join(
        row["message"] for row in profile.notices.to_pylist() if row["level"] == "warning"
    )
