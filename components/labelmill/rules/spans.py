import regex

from labelmill.config.rules import Rule


def first_match(rule: Rule, text: str) -> tuple[int, int] | None:
    words = "|".join(map(regex.escape, rule.words))
    found = regex.search(rule.regex or rf"(?i)(?<!\w)(?:{words})(?!\w)", text)
    return found and found.span()
