"""Writes the config's votes: their tables, their spellings, and what a row with none means."""

from collections import Counter

from labelmill.cli.init import classes, guessing, many_classes, naming, shapes
from labelmill.cli.init.draft import Draft, Keys, listed
from labelmill.cli.init.roles import Roles
from labelmill.cli.init.shapes import Votes
from labelmill.cli.init.survey import Found
from labelmill.config.spellings import Meanings, VoteValues
from labelmill.steps.ingest.spellings import meaning_of


def rules_among_features(roles: Roles, named: list[str]) -> list[str]:
    """The columns of the features' table that hold votes, which become a table of votes. `named` are the user's."""
    sample = roles.rows.sample
    if roles.columns:
        return []
    names = named or guessing.rule_columns(sample)
    if roles.votes and not named:  # with votes elsewhere, a -1 or a gap is not evidence enough
        names = list(filter(guessing.RULE_NAME.search, names))
        by_class = many_classes.rule_columns(sample)
        names = [name for name in names if name in by_class or "-1" in classes.count_spellings([sample[name]])]
    scores = [name for name in shapes.score_columns(sample) if name in named or not (named or roles.votes)]
    plain = [name for name in names if name not in scores]
    if plain or scores:
        keys: Keys = {"columns": plain + scores}
        if scores:
            keys["scores"] = dict.fromkeys(scores, "soft")
        roles.votes.insert(0, Votes(roles.rows, keys, classes.count_spellings(sample.select(plain).columns)))
    return plain + scores


def table_keys(roles: Roles, table: Found, keys: Keys) -> Keys:
    """A table's keys, without those that only repeat what holds by default."""
    keys = {"path": table.pattern} | keys
    if table.date_column not in (None, roles.rows.date_column):
        keys["date"] = table.date_column
    pair = (str(keys.get("source")).casefold(), str(keys.get("label")).casefold())
    is_usual_long = pair[0] in ("source", "worker") and pair[1] in ("label", "vote")
    usual_ids = [str(roles.id_name).casefold(), *(["id", "task"] if is_usual_long else [])]
    if keys.get("id", "").casefold() in usual_ids[:1] or (len(keys) == 4 and keys.get("id") in usual_ids):
        del keys["id"]
    if is_usual_long and len(keys) == 3 and table is not roles.rows:
        return {"path": table.pattern}
    return keys


def set_votes(draft: Draft, roles: Roles) -> Meanings:
    """Returns what the first table's spellings mean."""
    if not roles.votes:
        path = "votes/{date}.csv" if roles.rows.days else "votes.csv"
        draft.lines.append(f'  # votes: "{path}"  # votes from elsewhere: the id, and a column for each source')
        draft.lines.append("  # classes: [other, spam]  # names for 0, 1 and any further classes")
        draft.ready = False
        draft.warnings.append(
            "Found no votes, so the config ends with example rules. Write yours there. "
            "If some columns do hold votes, name each with --source, and pass --force."
        )
        return classes.USUAL

    by_class = naming.set_classes(draft, roles) if naming.has_many_classes(roles) else None
    values = [None if by_class else _guess_values(draft, votes, roles.votes) for votes in roles.votes]
    all_keys = [table_keys(roles, votes.table, votes.keys) for votes in roles.votes]
    for votes, keys in zip(roles.votes, all_keys, strict=True):
        _describe(draft, votes, roles.rows)
        if not roles.votes[0].table.days <= votes.table.days and votes.table.days:
            keys["optional"] = True
    is_shared = all(each == values[0] for each in values)
    for keys, own in zip(all_keys, values, strict=True):
        if own and not is_shared:
            keys["values"] = own
    is_one_table = [votes.table for votes in roles.votes] == [roles.rows] and not roles.columns
    sources = all_keys[0].pop("columns") if is_one_table else []
    draft.set_tables("votes", all_keys)
    if sources:
        draft.set("sources", sources, "the columns that hold votes; they are not features")
    if is_shared and values[0]:
        draft.set("vote_values", values[0])

    if by_class:
        return by_class
    meanings = [VoteValues.model_validate(each or {}).vocabulary().meanings for each in values]
    _set_unvoted(draft, roles.votes, meanings)
    return meanings[0]


def _guess_values(draft: Draft, votes: Votes, every: list[Votes]) -> classes.Values | None:
    """None for the usual spellings. Tables with the same classes agree on which is positive."""
    if classes.are_usual(votes.spellings):
        return None
    names = classes.class_names(votes.spellings)
    alike = [other.spellings for other in every if set(classes.class_names(other.spellings)) == set(names)]
    values = classes.guess_values(sum(alike, Counter()))
    warning = f"In the votes, {classes.describe(values)}. Swap them if a high score should mean the other."
    if warning not in draft.warnings:
        draft.warnings.append(warning)
    return values


def _describe(draft: Draft, votes: Votes, rows: Found) -> None:
    keys = votes.keys
    pattern = votes.table.pattern
    if "hits" in keys:
        draft.guesses.append(f"{pattern} logs the hits of the rules {listed(votes.rules)}.")
    elif "source" in keys:
        draft.guesses.append(f"The votes table is {pattern}: {keys['source']!r} votes, in {keys['label']!r}.")
    elif votes.table is rows:
        draft.guesses.append(f"The rule columns are {listed(keys['columns'])}.")
    else:
        draft.guesses.append(f"The votes table is {pattern}.")
    if draft.classes:
        return
    if "hits" in keys:
        clearing = keys["hits"]["negative"]
        but = f", but for {listed(clearing)}" if clearing else ""
        draft.warnings.append(
            f"Every hit is a positive vote{but}. List each rule that clears a row under hits.negative."
        )
    if "scores" in keys:
        names = [keys["label"]] if "label" in keys else list(keys["scores"])
        draft.warnings.append(
            f"{listed(names)} in {pattern}: read as soft votes, each the probability of positive. "
            "For thresholds, write {negative: 0.2, positive: 0.8} in place of soft."
        )


def _set_unvoted(draft: Draft, every: list[Votes], meanings: list[Meanings]) -> None:
    votes_negative = any(
        "scores" in votes.keys
        or votes.keys.get("hits", {}).get("negative")
        or any(meaning_of(text, own) == 0 for text in votes.spellings)
        for votes, own in zip(every, meanings, strict=True)
    )
    has_minus_one = any("-1" in votes.spellings for votes in every)
    only_hits = all("hits" in votes.keys for votes in every)
    if only_hits:
        draft.set("unvoted", "negative", "a row with no hit is negative")
        draft.guesses.append("A row with no hit counts as negative.")
    elif not votes_negative and draft.ready:
        draft.set("unvoted", "negative", "no rule votes negative")
        instead = " If -1 means negative, declare that in data.vote_values instead." if has_minus_one else ""
        draft.warnings.append(f"No rule votes negative, so a row with no votes counts as negative.{instead}")
    elif has_minus_one and meanings[0] == classes.USUAL:
        draft.guesses.append("1 is positive, 0 is negative and -1 is no vote. If not, set data.vote_values.")
