import pytest

from foldline.cli.run.launchers.config_files import dotenv_file, json_file, toml_file, yaml_file
from foldline.core.errors import InputError


def test_json_may_have_comments_a_byte_order_mark_and_windows_line_ends(tmp_path):
    (file := tmp_path / "a.json").write_bytes(b'\xef\xbb\xbf{ // mine\r\n"url": /* old */ "http://a/*b*/\\"//"}')
    assert json_file(file) == {"url": 'http://a/*b*/"//'}


@pytest.mark.parametrize("read", [json_file, toml_file, yaml_file, dotenv_file])
def test_what_is_absent_empty_or_a_folder_holds_nothing(tmp_path, read):
    (tmp_path / "empty").write_text("\n")
    assert read(tmp_path / "absent") == read(tmp_path / "empty") == read(tmp_path) == {}


@pytest.mark.parametrize("read", [json_file, toml_file, yaml_file])
@pytest.mark.parametrize("content", [b'key: ["sk-secret', b"[1, 2]", b"\xff\xfe"])
def test_a_broken_file_is_named_and_not_quoted(tmp_path, read, content):
    (file := tmp_path / "broken").write_bytes(content)
    with pytest.raises(InputError, match=r"cannot read .*broken") as refusal:
        read(file)
    assert "sk-secret" not in str(refusal.value)
