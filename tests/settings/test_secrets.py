import pytest

from lanes.git.command import Git
from lanes.lane.secrets import find_secrets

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
