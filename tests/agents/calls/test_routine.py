import pytest

from foldline.agents.calls.routine import commands_beyond_routine


@pytest.mark.parametrize(
    "script",
    [
        "npm run test:unit 2>&1 | tail -20",
        "cd app && python -m pytest tests/test_update.py -x",
        "git -C /srv/shop status --short",
        "kubectl -n prod get pods | awk '{print $1}' | sort",
        "aws ec2 describe-instances",
        "go build ./... && go vet ./...",
        "make",
        "make all -j 4",
        "cat > notes.md <<EOF\n./pay.sh ann\nEOF",
    ],
)
def test_a_script_that_says_it_only_looks_or_checks_is_routine(script):
    assert commands_beyond_routine(script) == []


@pytest.mark.parametrize(
    ("script", "program"),
    [
        ("./frobnicate.sh", "frobnicate.sh"),
        ("npm test && npm publish", "npm"),
        ("cat fix.sql | psql", "psql"),
        ("kubectl get pods -o name | xargs kubectl delete", "xargs"),
        ("kubectl -n test drain node-1", "kubectl"),
        ("./deploy.sh test", "deploy.sh"),
        ("make -j4 all flash", "make"),
        ("make -f rollout.mk", "make"),
        ("./release.sh latest", "release.sh"),
        ("docker build --push .", "docker"),
        ("git commit -m test", "git"),
        ("find /var/backups -mtime +30 -delete", "find"),
        ("echo $(./pay.sh ann)", "echo"),
    ],
)
def test_any_other_command_is_not(script, program):
    assert [command.program for command in commands_beyond_routine(script)] == [program]
