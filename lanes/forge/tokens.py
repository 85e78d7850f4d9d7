"""The variables that may hold a forge's token."""

OWN_VARIABLE = "LANES_FORGE_TOKEN"
USUAL_VARIABLES = {
    "github": ("GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"),
    "gitea": ("GITEA_TOKEN", "FORGEJO_TOKEN"),
}
