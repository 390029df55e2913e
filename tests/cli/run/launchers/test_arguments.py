from foldline.cli.run.launchers.arguments import Arguments

TYPED = Arguments(["-m", "first", "fix it", "--model=a=b", "--", "-m", "prompt"])


def test_the_last_value_counts_in_either_spelling():
    assert TYPED.values("-m", "--model") == ["first", "a=b"]
    assert TYPED.value("-m", "--model") == "a=b"
    assert Arguments(["--model"]).value("--model") is None


def test_what_follows_two_dashes_is_left_alone():
    assert TYPED.without("-m", "--model").plus("--ours") == ("fix it", "--ours", "--", "-m", "prompt")
    assert Arguments(["--", "--bg"]).flag("--bg") is None
