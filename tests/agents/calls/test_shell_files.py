import pytest

from tests.compaction.note.notes import actions, did, ran, touched

PATCH = "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-x\n+y\n"


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("echo hi > a.txt && echo more >> b.txt", [("created", "a.txt"), ("modified", "b.txt")]),
        ("cat <<'EOF' > a.py\nrm b.py\nif x > y: pass\nEOF\nrm c.py", [("created", "a.py"), ("deleted", "c.py")]),
        ("make >& build.log", [("created", "build.log")]),
        ("make 2>&1 >&2 3>&- 4>&1-", []),
        ("cat > a.py <<-EOF\n\tx\n\tEOF\ntouch b.py", [("created", "a.py"), ("created", "b.py")]),
        ("cat <<-EOF\n\t\tx\n\t\tEOF\nrm b.py", [("deleted", "b.py")]),
        ("cat > a.sh <<EOF\n\tEOF\nrm b.py\nEOF", [("created", "a.sh")]),
        ("sed -i 's/a > b/c/' a.py b.py", [("modified", "a.py"), ("modified", "b.py")]),
        ("sed -i '' -e 's/a/b/' -e 's/c/d/' a.py", [("modified", "a.py")]),
        ("perl -pi -e 's/a/b/' a.py", [("modified", "a.py")]),
        ("perl -Mstrict -pi.bak -e 's/a/b/' a.py", [("modified", "a.py")]),
        ("perl -MList::Util=sum -lane 'print sum @F' a.txt", []),
        ("perl -wMstrict -ne 'print' a.txt", []),
        ("perl -Ilib report.pl a.csv", []),
        ("sed -n '1,20p' a.py | head -n 5", [("read", "a.py")]),
        ("cd src && mv a.py lib/", [("deleted", "src/a.py"), ("created", "src/lib/a.py")]),
        ('sudo /bin/rm -f "my file.py" *.pyc $TMP', [("deleted", "my file.py")]),
        ("if true; then FOO=1 git rm a.py; fi", [("deleted", "a.py")]),
        ("cp -t out a.py b.py", [("created", "out/a.py"), ("created", "out/b.py")]),
        ("cp -vt out a.py", [("created", "out/a.py")]),
        ("mv a.py --target-directory lib", [("deleted", "a.py"), ("created", "lib/a.py")]),
        ("mv --target-directory=lib a.py", [("deleted", "a.py"), ("created", "lib/a.py")]),
        ("make | tee --append build.log", [("modified", "build.log")]),
        ("git restore --staged a.py", []),
        ("git checkout release-1.x", []),
        ("git restore --staged --worktree a.py", [("restored", "a.py")]),
        ("make 2>&1 | tee -a build.log", [("modified", "build.log")]),
        ("git checkout main && git checkout -- a.py", [("restored", "a.py")]),
        (f"git apply <<'EOF'\n{PATCH}EOF", [("modified", "a.py")]),
        (f"git apply --check <<'EOF'\n{PATCH}EOF", []),
        ("python - <<EOF\nfrom pathlib import Path\np = Path('a.py')\np.write_text('x')\nEOF", [("modified", "a.py")]),
        ("bash -c 'rm a.py'", [("deleted", "a.py")]),
        ("make > /dev/null 2>&1; echo 'rm a.py > b' # rm c.py", []),
        ('git commit -m "$(cat <<\'EOF\'\nA 5" disk -> none\nEOF\n)"', []),
        ("[[ a > b ]] && (( c > d ))", []),
    ],
)
def test_a_script_is_read_for_what_it_does_to_files(script, expected):
    assert touched(ran(script)) == expected


def test_a_command_may_be_a_list_and_have_a_folder():
    assert touched(did("shell", command=["bash", "-lc", "rm a.py"], workdir="/repo")) == [("deleted", "/repo/a.py")]


def test_running_what_was_written_earlier_has_its_effects():
    steps = (
        did("write", path="fix.py", content="open('a.py', 'w').write('x')"),
        did("write", path="/tmp/fix.patch", content=PATCH.replace("a.py", "b.py")),
        ran("python3 fix.py; patch -p1 < /tmp/fix.patch"),
    )
    assert touched(*steps)[2:] == [("modified", "a.py"), ("modified", "b.py")]


@pytest.mark.parametrize(
    "script",
    [
        "cp fix.sh clean.sh; sh clean.sh",
        "mv fix.sh clean.sh; ./clean.sh",
        "cp fix.sh /tmp/; sh fix.sh",
        "git mv fix.sh scripts/fix.sh; sh scripts/fix.sh",
        "cp fix.py /tmp/; python /tmp/fix.py",
    ],
)
def test_a_script_that_was_copied_or_moved_still_has_its_effects(script):
    shell_script = did("write", path="fix.sh", content="echo x >> a.txt")
    program = did("write", path="fix.py", content="open('a.txt', 'w').write('x')")
    assert touched(shell_script, program, ran(script))[-1] == ("modified", "a.txt")


def test_a_script_loses_its_effects_when_an_unknown_file_is_copied_over_it():
    written = did("write", path="fix.sh", content="rm a.txt")
    assert ("deleted", "a.txt") not in touched(written, ran("cp other.sh fix.sh; sh fix.sh"))


def test_a_script_that_runs_itself_is_followed_only_so_far():
    assert set(touched(ran("echo './a.sh; ./a.sh; rm b' > a.sh; ./a.sh"))) == {("created", "a.sh"), ("deleted", "b")}


def test_what_came_before_a_failure_was_done():
    assert touched(ran("echo x > a.py && python a.py", "Exit code 1\nNameError")) == [("created", "a.py")]


@pytest.mark.parametrize("output", ["Exit code 1", "sed: -e expression #1, char 3: unterminated command"])
def test_a_failed_edit_is_no_modification(output):
    assert touched(ran("sed -i 's/a' a.py", output)) == []


@pytest.mark.parametrize(
    ("output", "failed"),
    [
        ("<returncode>2</returncode>\n<output></output>", True),
        ('{"output":"","metadata":{"exit_code":1}}', True),
        ("Wall time: 1 s\nProcess exited with code 0\nOutput:\nError: an expected one", False),
        ("line\n" * 200 + "Command exited with code 1", True),
        ("x\nTraceback (most recent call last):\nKeyError: 'a'", True),
        ("==== 2 failed, 3 passed ====", True),
        ("==== 0 failed, 3 passed ====", False),
    ],
)
def test_an_outcome_is_read_however_it_is_stated(output, failed):
    assert actions(ran("pytest | tail", output))[0].failed is failed


@pytest.mark.parametrize(
    "script",
    [
        "for f in a b; do sed -i s/x/y/ src/$f.py; done",
        'D=src; F="${D}/a.py"; echo y >> "$F"; timeout 5 sed -i s/x/y/ $D/b.py',
    ],
)
def test_a_scripts_own_variables_are_followed(script):
    assert touched(ran(script)) == [("modified", "src/a.py"), ("modified", "src/b.py")]
