import pytest

from search_broker.ranking.diversity import likeness


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("Fan, fan; NOISE!", "noise-fan", 1),
        ("a b c d", "a", 0.5),
        ("snake_case", "snake case", 0),
        ("l\u2019été\u00a0chaud", "L'ÉTÉ chaud", 1),
        ("東京大学 tokyo\ud800x", "東京", 0.5),
        ("", "", 0),
    ],
)
def test_texts_are_as_alike_as_their_sets_of_words(first, second, expected):
    alike = likeness([first, second, "other"], {})
    assert alike[0, 1] == alike[1, 0] == pytest.approx(expected)
    assert alike[2].tolist() == [0, 0, 1]
