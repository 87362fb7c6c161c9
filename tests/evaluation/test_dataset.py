import pytest

from search_broker.evaluation.dataset import read_dataset
from search_broker.files.problems import BadInput


@pytest.fixture
def read(tmp_path):
    def read(queries="1\tpump, noisy\n", qrels="1 0 d 2\n", name="queries.txt"):
        (tmp_path / name).write_text(queries)
        (tmp_path / "qrels").write_text(qrels)
        dataset = read_dataset(tmp_path / name, tmp_path / "qrels")
        return [(query.id, query.text, query.grades) for query in dataset.queries]

    return read


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"queries": '"1"\t"pump, noisy"\n'},
        {"queries": '\ufeffExport\n\nQuery;Query ID\r\n"pump, noisy"; 1\r\n;\n'},
        {"queries": '{"qid": 1, "query": "pump, noisy"}\n\n', "name": "q.jsonl"},
        {"queries": '[{"id": "1", "text": "pump, noisy"}]', "name": "q.json"},
        {"qrels": "# comment\n1\tQ0\td\t2\r\n\n1 0 d 2"},
        {"qrels": "1\td\t2\n"},
        {"qrels": "Rating;Doc ID;Query ID;Note\n2,0;d;1;\n"},
    ],
)
def test_every_form_reads_the_same(read, files):
    assert read(**files) == [("1", "pump, noisy", {"d": 2})]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"qrels": "1 0 d 2\n1 0 d 1\n"}, "qrels:2: 'd' is graded both 2 and 1"),
        ({"qrels": "1 0 d 1\n1 0 17\n"}, "qrels:2: has 3 fields"),
        ({"qrels": "1 0 d 0.5\n"}, "qrels:1: the grade '0.5'"),
        ({"qrels": "1 Q0 d 1 0.5 run\n"}, "qrels:1: is not TREC's"),
        ({"qrels": "qid,docid,stars\n1,d,2\n"}, "no 'grade' column"),
        ({"qrels": "q1 0 d 1\n"}, "no query is judged: .* has '1', .* judges 'q1'"),
        ({"queries": "1\ta\n1\tb\n"}, "queries.txt:2: the id '1' is used twice"),
        ({"queries": "id,text\n1,\n"}, "have no text: '1'"),
    ],
)
def test_bad_input_is_named(read, files, message):
    with pytest.raises(BadInput, match=message):
        read(**files)


def test_a_missing_split_lists_the_others(beir):
    with pytest.raises(BadInput, match="choose 'test' with --split"):
        read_dataset(beir({"q": {"d": 1}}), split="dev")
