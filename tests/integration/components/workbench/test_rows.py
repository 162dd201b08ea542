import re
import shlex

from rich.cells import cell_len


def texts(selection):
    return {row["values"]["text"] for row in selection["rows"]}


def test_a_rules_rows_conflicts_and_errors(bench, look):
    bench.write_rows(gold=True)
    shown = look(bench, "PLUG", "--rows", 3)
    assert (shown["name"], shown["reads"], shown["rules"]["plug"]["coverage"]) == ("plug", ["text"], 0.5)
    assert (shown["fires"]["total"], len(shown["fires"]["rows"])) == (60, 3)
    assert (shown["conflicts"]["total"], shown["conflicts_with"]) == (20, {"song": 20})
    assert texts(shown["conflicts"]) == texts(shown["errors"]) == {"great song, I will subscribe"}
    wrong = shown["errors"]["rows"][0]
    assert (wrong["gold"], wrong["votes"]) == ("ham", {"plug": "spam", "song": "ham"})
    assert wrong["match"] == {"column": "text", "start": 19, "end": 28}


def test_uncovered_rows(bench, look):
    shown = look(bench, "--uncovered", "--rows", 4)["uncovered"]
    assert (shown["total"], len(shown["rows"]), texts(shown)) == (20, 4, {"first"})


def test_a_long_text_is_shown_where_it_matched(bench):
    bench.write_rows(copies=0, extra=["Große " * 300 + "now SUBSCRIBE here" + " end" * 300])
    shown = " ".join(bench.cli("rules", "plug").stdout.split())
    assert "now [[SUBSCRIBE]] here" in shown
    assert len(shown) < 700


def test_a_condition_shows_the_columns_that_it_reads_even_if_ignored(bench, look):
    bench.configure(columns={"ignore": ["likes"]}, rules=[{"name": "liked", "where": "likes > 8", "vote": "ham"}])
    assert look(bench, "liked")["reads"] == ["likes"]
    assert "likes=9" in bench.cli("rules", "liked").stdout


def test_wrong_names_and_options(bench):
    bench.configure(data={"retired": ["song"]})
    for arguments, words in [
        (["plgu"], "Did you mean 'plug'?"),
        (["zzz"], "The rules are 'link', 'plug'."),
        (["song"], "retired"),
        (["plug", "--uncovered"], "not both"),
        (["--rows", 3], "name a rule"),
    ]:
        result = bench.cli("rules", *arguments)
        assert result.exit_code == 2
        assert words in result.stderr


def test_users_text_stays_text_and_fits_80_columns(bench, look):
    odd = "[red]x[/] :smile: \x1b[2J\x9b\u202e"
    long_name = "a_rule_with_a_name_that_is_longer_than_its_column"
    bench.write_rows(gold=True, extra=[f"zebra {odd}", "zebra " + "订阅" * 90, f"no vote {odd}"])
    bench.configure(data={"classes": ["ham", "spam", f"a third class of comments {odd}"]})
    bench.add(*({"name": name, "column": "text", "words": ["zebra"], "vote": 2} for name in (odd, long_name)))
    for arguments in [[], [odd], ["--uncovered", "--rows", 99]]:
        shown = bench.cli("rules", *arguments).stdout
        assert r"[red]x[/] :smile: \x1b[2J\x9b\u202e" in shown
        assert all(line.isprintable() for line in shown.split("\n"))
        assert max(cell_len(line) for line in shown.splitlines() if "`labelmill" not in line) <= 80
        assert bench.cli("rules", *arguments, "--json").stdout.strip().isprintable()
    assert long_name in bench.cli("rules").stdout


def test_the_hints_run_as_they_stand(bench, look):
    look(bench)
    bench.add({"name": "it's new", "where": "likes > 8", "vote": "ham"})
    hints = [shlex.split(hint) for hint in re.findall(r"`\S*labelmill (rules .*?)`", bench.cli("rules").stdout)]
    assert [hint[1] for hint in hints] == ["it's new", "--uncovered"]
    assert [bench.cli(*hint).exit_code for hint in hints] == [0, 0]
