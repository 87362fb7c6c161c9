import gzip

import pytest


@pytest.fixture
def runs(tmp_path):
    (first := tmp_path / "a.trec").write_bytes(
        b"\xef\xbb\xbf1\tQ0\tc\t3\t1\ta\r\n2 Q0 z 1 5 a\r\n\r\n1 Q0 b 2 3 a\r\n"
        b"1 Q0 a 1 3 a\r\n1 Q0 a 4 0 a"
    )
    (second := tmp_path / "b.trec.gz").write_bytes(gzip.compress(b"1 Q0 c 0 -1 b\n1 Q0 d 1 -2 b\n"))
    return first, second


def hits(text):
    return [(f[0], f[2], int(f[3]), float(f[4])) for f in map(str.split, text.splitlines())]


def test_untidy_runs_are_fused(command, runs):
    status, out, err = command("fuse", *runs, "--k", 1)
    assert status == 0
    assert hits(out) == [
        ("1", "c", 1, 1 / 4 + 1 / 2),
        ("1", "a", 2, 1 / 2),
        ("1", "b", 3, 1 / 3),
        ("1", "d", 4, 1 / 3),
        ("2", "z", 1, 1 / 2),
    ]
    assert "b.trec.gz lacks 1 of the 2 queries" in err


def test_method_weights_top_and_output(command, runs, tmp_path):
    output = tmp_path / "out.gz"
    command("fuse", *runs, "--method", "minmax", "--weights", "1,3", "--top", 1, "-o", output)
    assert hits(gzip.decompress(output.read_bytes()).decode()) == [
        ("1", "c", 1, 3),
        ("2", "z", 1, 1),
    ]


@pytest.mark.parametrize("line", ["1 Q0 a 1 nan t", "1 Q0 a 1 0,5 t", "1 0 a 1", "1 Q0 a b 1 2 t"])
def test_a_bad_line_is_named_and_nothing_is_written(command, runs, tmp_path, line):
    runs[0].write_text(f"1 Q0 x 1 1 t\n{line}\n")
    status, _, err = command("fuse", *runs, "-o", tmp_path / "out")
    assert (status, "a.trec:2: " in err, (tmp_path / "out").exists()) == (1, True, False)


def test_a_cut_off_archive_is_refused(command, runs):
    runs[1].write_bytes(runs[1].read_bytes()[:-9])
    assert "b.trec.gz: is not a whole gzip file" in command("fuse", *runs)[2]


def test_distances_are_pointed_out(command, runs):
    runs[0].write_text("1 Q0 near 1 0.1 t\n1 Q0 far 2 0.9 t\n")
    assert "if they are distances" in command("fuse", *runs)[2]


@pytest.mark.parametrize("option", ["--weights=1", "--weights=0,0", "--weights=1,x", "--k=nan"])
def test_bad_options_are_refused(command, runs, option):
    assert command("fuse", *runs, option)[:2] == (2, "")


def test_a_run_is_not_overwritten(command, runs):
    assert "would overwrite" in command("fuse", *runs, "-o", runs[0])[2]
