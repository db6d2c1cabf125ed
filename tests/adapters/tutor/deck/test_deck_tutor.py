"""The deck, its tutor and `tutorlog practice`."""

import asyncio
import json
import os
import subprocess
from fractions import Fraction
from itertools import permutations, product

import pytest

from support.chats import TUTORLOG, case, text, thinking
from support.provider import Failure, Provider, Reply
from support.turns import CONTINUE, NEXT, POSE, model_environment
from tutorlog import AsyncTutorLog, DeckTutor, InvalidInput, load_deck, run_turn, run_turn_async
from tutorlog.adapters.cli.plain_text import plain_text, settled
from tutorlog.adapters.cli.practice_session import PracticeSession
from tutorlog.adapters.tutor.deck.checking import Verdict, judge

DECK = load_deck()
SMALL = """\
title = "Capitals"
[[problems]]
statement = '''The capital
of Peru?'''
answers = ["Lima"]
solution = "It is Lima."
"""


def chance(outcomes, wanted):
    outcomes = list(outcomes)
    return Fraction(sum(map(wanted, outcomes)), len(outcomes))


def solving(holds):
    return ", ".join(str(x) for x in range(-300, 300) if holds(x))


def test_the_shipped_answers_agree_with_computed_ones():
    f = Fraction
    computed = [
        f(1, 3) + f(1, 4),
        f(15, 100) * 80,
        solving(lambda x: 3 * x + 7 == 22),
        180 - 48 - 67,
        chance("rrrbbbbb", lambda marble: marble == "r"),
        f(42, 56),
        f(50 - 40, 40),
        solving(lambda x: 2 * (x - 3) == 5 * x + 6),
        f(9 * 5, 2),
        chance(product(range(1, 7), repeat=2), lambda dice: sum(dice) == 9),
        f(5, 6) / f(2, 3),
        solving(lambda x: x * f(80, 100) == 72),
        solving(lambda x: 4 + f(3, 2) * x == 25),
        solving(lambda x: x > 0 and x**2 + 5**2 == 13**2),
        chance(product("ht", repeat=3), lambda coins: "h" in coins),
        solving(lambda x: (x - f(x, 4)) * (1 - f(2, 3)) == 60),
        f(110, 100) * f(90, 100),
        solving(lambda x: x**2 - x - 12 == 0),
        f(3, 2) ** 2 - 1,
        chance(permutations("bbbbww", 2), lambda socks: socks[0] == socks[1]),
    ]
    for card, answer in zip(DECK.problems, computed, strict=True):
        assert judge(str(answer), card.answers, exact=card.exact) is Verdict.RIGHT, card.statement
        assert "\\" not in plain_text(" ".join([card.statement, *card.hints, card.solution]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_deck_saved_on_windows(tmp_path, encoding):
    (tmp_path / "deck.toml").write_text(SMALL, encoding=encoding, newline="\r\n")
    assert load_deck(tmp_path / "deck.toml").problems[0].statement == "The capital\nof Peru?"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("title = ", "not valid TOML"),
        ('title = "Empty"', "problems: Field required"),
        (SMALL.replace("answers", "answer"), "problem 1: answers: Field required"),
        (SMALL.replace("It is", r"\frac"), "problem 1: solution: .* single quotes"),
        (SMALL.replace("It is", r"$a \neq b$"), "problem 1: solution: .* single quotes"),
        (SMALL.replace("It is", r"$2\tau \nless 3$"), "problem 1: solution: .* single quotes"),
        ("title = Capitals", "line 1.* straight quotes"),
        (SMALL.replace("It is", r"\sqrt"), "line 6.* single quotes"),
        (SMALL + 'skills = ["maps"]', "problem 1: no .* 'maps'"),
        (SMALL + SMALL.partition("\n")[2], "problems 1 and 2 have the same statement"),
        (SMALL + '[[skills]]\nid = "a"\nname = "A"', "no problem practises the skill 'a'"),
        (SMALL.replace("Peru", "Perú"), "save it as UTF-8"),
    ],
)
def test_a_bad_deck_is_refused_with_its_fault(tmp_path, content, cause):
    (tmp_path / "deck.toml").write_text(content, encoding="latin-1")
    with pytest.raises(InvalidInput, match=cause):
        load_deck(tmp_path / "deck.toml")


def test_a_deck_keeps_numbers_and_backslashes_as_written(tmp_path):
    (tmp_path / "deck.toml").write_text(r"""
        title = "Halves"
        [[problems]]
        statement = '$a \neq 2 \times b$'
        answers = [0.50, 1e-5, 1_000.5]
        solution = "$a \\neq b$\nnearly."
    """)
    (card,) = load_deck(tmp_path / "deck.toml").problems
    assert card.statement == r"$a \neq 2 \times b$"
    assert card.answers == ["0.50", "0.00001", "1000.5"]
    assert card.solution == "$a \\neq b$\nnearly."


@pytest.mark.parametrize(
    "words",
    ["Run:\ni = 0\n\tprint(i)", "Pay $5\nor $6.", "$a$\nand $b$", "$$\nx = 1\n$$", "Say\ne.g. 7"],
)
def test_a_deck_may_escape_new_lines_and_tabs(tmp_path, words):
    (tmp_path / "deck.toml").write_text(SMALL.replace('"It is Lima."', json.dumps(words)))
    assert load_deck(tmp_path / "deck.toml").problems[0].solution == words


def send(log, chat, learner_input):
    """With a new tutor each time, as after a restart. Answers with what the learner then reads."""
    run_turn(log, chat, learner_input, DeckTutor(DECK))
    return log.messages(chat)[-1].text


def test_hints_come_in_order_and_count_in_the_outcome(log):
    chat, card = log.start_chat().id, DECK.problems[0]
    assert send(log, chat, text("Hello")) == card.statement
    call_id = log.active_problem(chat).call_id
    wrong = thinking("2/7", call_id, commit=True)
    assert send(log, chat, wrong) == f"Not quite. **Hint 1 of 2:** {card.hints[0]}"
    assert send(log, chat, text("Why?")) == f"**Hint 2 of 2:** {card.hints[1]}"
    assert "no more hints" in send(log, chat, wrong)
    assert send(log, chat, thinking("14/24", call_id, commit=True)) == "19 to go."
    (attempt,) = log.attempts(chat)
    assert (attempt.outcome, attempt.rung, attempt.targets) == (
        "solvedWithHints",
        "R2",
        card.skills,
    )


def test_only_a_readable_final_answer_is_judged_or_costs_a_hint(sqlite_log):
    log, chat = sqlite_log, sqlite_log.start_chat().id
    send(log, chat, NEXT)
    for unfinished in (text("2/7?"), text("7/12?")):
        assert "only final answers" in send(log, chat, unfinished)
    for unreadable in ("thanks", "7//12", "12x = 7", "Solution:", "solution", "Answer:"):
        assert "cannot read" in send(log, chat, text(unreadable))
    for defiant in ("Give up? Never", "give up is not an option"):
        assert "cannot read" in send(log, chat, text(defiant))
    send(log, chat, text("7/12"))
    send(log, chat, NEXT)
    assert "Hint 1" in send(log, chat, text("What does 15% mean?"))
    send(log, chat, text("I give up, show me"))
    assert [attempt.outcome for attempt in log.attempts(chat)] == ["solved", "surrendered"]
    assert judge("25% increase", DECK.problems[6].answers) is Verdict.RIGHT


def test_between_problems_only_a_request_gets_the_next(sqlite_log):
    log, chat = sqlite_log, sqlite_log.start_chat().id
    send(log, chat, NEXT)
    for card, go_on in zip(DECK.problems[1:], ("Next!", "ok", "What's next?"), strict=False):
        send(log, chat, text("Show me the solution"))
        for words in ("Why 12?", "ok but why", "I'm not ready", "how do I start one like it"):
            assert "cannot answer questions" in send(log, chat, text(words))
        assert send(log, chat, text(go_on)) == card.statement


def test_picks_dismissal_surrender_and_a_second_round(sqlite_log):
    log, cards = sqlite_log, [card for card in DECK.problems if "geometry" in card.skills]
    chat = log.start_chat(picks=[{"id": "g-7", "name": "Geometry"}]).id
    assert send(log, chat, NEXT) == cards[0].statement
    log.dismiss(chat, log.active_problem(chat).call_id)
    assert send(log, chat, CONTINUE) == cards[1].statement
    send(log, chat, text("I give up"))
    for card in cards[2:]:
        send(log, chat, NEXT)
        closing = send(log, chat, text(card.answers[0]))
    assert "You solved 2 of 4" in closing
    assert [a.outcome for a in log.attempts(chat)] == ["dismissed", "surrendered", *["solved"] * 2]
    assert send(log, chat, NEXT) == cards[0].statement


def test_an_imported_problem_is_not_judged_or_revealed(sqlite_log):
    chat = sqlite_log.import_record(case("clean-pose")).id
    assert "not in my deck" in send(sqlite_log, chat, text("42"))
    assert sqlite_log.attempts(chat)[0].solution is None
    send(sqlite_log, chat, text("give up"))
    assert send(sqlite_log, chat, NEXT) == DECK.problems[0].statement


def test_the_async_call_reports_its_events(sqlite_log):
    events, chat = [], sqlite_log.start_chat().id
    turn = run_turn_async(
        AsyncTutorLog(sqlite_log), chat, NEXT, DeckTutor(), on_event=events.append
    )
    assert asyncio.run(turn) == sqlite_log.state(chat)
    assert [event.type for event in events] == ["turn", "delta", "step", "end"]


def test_maths_is_readable_in_a_terminal():
    written = r"**So** $\frac{x^2 + 1}{\sqrt{2}} \le 1\frac{1}{2}$, for $5 or $6."
    assert plain_text(written) == "So (x² + 1)/(√2) ≤ 1 1/2, for $5 or $6."
    assert (settled("a $1 + "), settled("a $1 + 2$ b")) == (0, 10)


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("`2**3 + 4**2` and x**2 + y**2", None),
        ("echo $HOME/$USER $A$B", None),
        ('`re.match(r"\\(a\\)", s)`', None),
        ("```\nf(**a, **b)\n\n$x$\n```", None),
        (r"$\frac{1}{2}\sqrt{3}$", "(1/2)√3"),
        (r"$\sqrt{2}x$ and $x\frac{1}{2}$", "√(2)x and x(1/2)"),
        ("\\[\\begin{array}{r} 52 \\\\\n- 17 \\\\ \\hline 35\\end{array}\\]", "52\n- 17\n----\n35"),
        (r"$$a=1$$ and $$b=2 \tag{1}$$", "a=1 and b=2    (1)"),
        (r"**Find $x^2$** for the $n$th", "Find x² for the nth"),
    ],
)
def test_the_terminal_keeps_the_meaning(written, shown):
    assert plain_text(written) == (shown or written)
    for length in range(len(written)):
        cut = settled(written[:length])
        assert plain_text(written[:cut]) + plain_text(written[cut:]) == (shown or written)


@pytest.mark.parametrize("line", ["12", "/skip", "/solution"])
def test_practice_sends_nothing_to_a_problem_it_has_not_shown(
    sqlite_log, monkeypatch, capsys, line
):
    log, chat = sqlite_log, sqlite_log.start_chat().id

    def typing():
        send(log, chat, text("7/12"))
        send(log, chat, NEXT)
        version = log.state(chat).version
        yield line
        assert log.state(chat).version == version
        assert "What is 15% of 80?" in capsys.readouterr().out
        yield from ("12", "/quit")

    lines = typing()
    monkeypatch.setattr("builtins.input", lambda prompt: next(lines))
    PracticeSession(log, chat, DeckTutor(DECK)).run()
    assert [attempt.outcome for attempt in log.attempts(chat)] == ["solved", "solved"]


def practise(db, typed, *arguments, **variables):
    command = [TUTORLOG, "practice", "--db", db, *arguments]
    environment = {**os.environ, "PYTHONUTF8": "1", **variables}
    lines = "".join(f"{line}\n" for line in typed)
    return subprocess.run(command, input=lines, env=environment, capture_output=True, text=True)


def test_practice_plays_the_whole_deck_over_two_sittings(sqlite_db, sqlite_log):
    typed = [line for card in DECK.problems for line in (card.answers[0], "")]
    first = practise(sqlite_db, ["/hint", "/nonsense", *typed[:10]])
    assert "Deck tutor (no model)" in first.stdout
    chat = first.stdout.split()[-1]
    second = practise(sqlite_db, typed[10:-1], chat)
    assert "You solved 20 of 20, 19 without a hint." in second.stdout
    assert (first.stderr + second.stderr, second.returncode) == ("", 0)
    assert len(sqlite_log.attempts(chat)) == 20


def test_practice_with_a_model_shows_a_failure_and_keeps_text_as_text(sqlite_db):
    with Provider(Failure(401), Reply("Look \x1b[2J here.", POSE)) as provider:
        ran = practise(sqlite_db, ["Quiz me.", ""], **model_environment("openai", provider))
    assert ran.stderr == "error: The model's provider did not accept this tutor's key. (HTTP 401)\n"
    assert r"Look \x1b[2J here." in ran.stdout
    assert "Add 1/3 and 1/4." in ran.stdout
