import pytest

from lanes.git.command import Git
from lanes.lane.environment.secrets import find_secrets

VALUE = "made-up-0123456789abcdef"


@pytest.fixture
def find(project):
    def find(env=None, files=None):
        project.write(files or {})
        paths = [project.path / name for name in files or ()]
        found = find_secrets(env or {}, paths, Git(project.path), "HEAD")
        return {secret.decode(): name for secret, name in found.items()}

    return find


def test_long_values_under_secret_like_names_are_found(find):
    names = ["API_KEY", "GITHUB_TOKEN", "dbPassword", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "STRIPE_KEY"]
    assert find({name: VALUE + name for name in names}) == {VALUE + name: name for name in names}


def test_ordinary_values_are_not(find):
    env = {
        "PORT": "3000",
        "PASSWORD": "postgres",
        "RELEASE": VALUE,
        "PWD": "/tmp/checkout-0123456789",
        "SSH_AUTH_SOCK": "/run/agent.12345678",
        "STRIPE_PUBLIC_KEY": VALUE,
        "TOKEN_FILE": "/etc/token-0123456789",
        "API_KEY": "your-api-key-here",
        "MAX_TOKENS": "100000000",
        "TOKENIZER": "bert-base-uncased-v2",
        "SECRET": "${OTHER_SECRET_NAME}",
        "TOKEN_URL": "https://example.invalid/oauth2/token",
    }
    assert find(env) == {}


def test_text_that_the_repository_holds_is_no_secret(project, find):
    project.commit({".env.example": f"SECRET={VALUE}\n"})
    assert find({"SECRET": VALUE, "TOKEN": "other-" + VALUE}) == {"other-" + VALUE: "TOKEN"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".env", f"PORT=3000\r\nexport API_KEY={VALUE} # mine\r\n"),
        (".env", f"API_KEY='{VALUE}'"),
        (".env", f"DATABASE_URL=postgres://app:{VALUE}@localhost/app"),
        (".npmrc", f"//registry.invalid/:_authToken={VALUE}\n"),
        ("local.json", f'{{"user": "me", "clientSecret": "{VALUE}"}}'),
        ("local.yml", f"db:\n  password: {VALUE}\n"),
        ("master.key", f"{VALUE}\n"),
    ],
)
def test_copied_files_are_read_in_the_usual_forms(find, name, text):
    found = find(files={name: text})
    assert list(found) == [VALUE]
    assert name in found[VALUE]


def test_each_line_of_a_private_key_is_a_secret_under_any_name(find):
    lines = ["A1" * 32, "B2" * 32]
    key = "\n".join(["-----BEGIN " + "PRIVATE KEY-----", *lines, "-----END PRIVATE KEY-----"])
    assert list(find({"DEPLOY": key})) == list(find(files={"id": key})) == lines


def test_a_run_masks_every_agents_key_and_refuses_a_commit_that_adds_one(project):
    project.commit({".gitignore": ".env\n"})
    project.write({".env": f"PORT=3000\nTOKEN={VALUE}-file\n"})
    settings = f"""copy = [".env"]
        repairs = 0
        [agents.script.env]
        API_KEY = "{VALUE}-own"
        [agents.other.env]
        API_KEY = "{VALUE}-other"
        [hooks]
        END_RUN = "cat .env"
    """
    project.agent("cat .env; echo $API_KEY | tee leak", settings)
    project.board({"id": "a"})
    said = project.lanes("run", code=2).stdout
    assert project.record("a")["response"].split() == ["PORT=3000", "TOKEN=[masked]", "[masked]"]
    assert "API_KEY" in project.tasks()["a"]["reason"]
    records = "".join(path.read_text() for path in (project.path / ".lanes").rglob("*") if path.is_file())
    reports = [project.lanes("report", *form).stdout for form in (["--json"], ["-o", "-"])]
    assert [VALUE in text for text in (said, records, *reports)] == [False] * 4
