"""The user's own set-up of Claude Code, and what it therefore needs in a sandbox."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from homeostat_bench._agents.claude.plugin import find_claude
from homeostat_bench._core.workspace import AgentHome, Grant
from homeostat_bench._sandboxes.hosts import hosts_in_variables
from homeostat_bench._system.programs import installation_of, named_in, named_in_settings

USER_FILES = ("CLAUDE.md", "rules", "skills", "agents", "commands", "output-styles")
HOME = AgentHome(
    ".claude",
    "CLAUDE_CONFIG_DIR",
    settings=(*USER_FILES, "*.md", "*settings*.json", "plugins", "hooks", "scripts", "*.sh", "*.py"),
    written=("plugins", "plugins/store", "plugins/data", "plugins/data/*"),  # or else no plugin's hook runs
    state=".claude.json",
    login=".credentials.json",
    login_variable="CLAUDE_SECURESTORAGE_CONFIG_DIR",
)
# User settings that say how to log in. The judge reads no settings file, so it is handed these and `env`.
LOGIN_SETTINGS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh", "modelOverrides")
_VARIABLES = ("ANTHROPIC_*", "CLAUDE_*")


def read_object(file: Path) -> dict[str, Any]:
    """Claude Code itself says what is wrong with a file that it cannot read."""
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(file.read_bytes()))
    return {}


def user_settings(env: Mapping[str, str]) -> dict[str, Any]:
    return read_object(HOME.path(env) / "settings.json")


def variables_in(settings: Mapping[str, Any]) -> dict[str, str]:
    block = settings.get("env")
    entries = block.items() if isinstance(block, dict) else ()
    return {name: value if isinstance(value, str) else json.dumps(value) for name, value in entries}


def grant_for(env: Mapping[str, str]) -> Grant:
    """The program, its settings with the scripts that they name, and the way to its model."""
    settings, program = user_settings(env), find_claude()
    own = {**env, **variables_in(settings)}
    helpers = "\n".join(str(settings.get(key, "")) for key in LOGIN_SETTINGS)
    return (
        named_in(helpers)
        + named_in_settings([settings.get("hooks"), read_object(HOME.state_file()).get("mcpServers")])
        + _cloud({**os.environ, **own})
        + Grant(
            paths=(program, installation_of(program)),
            hosts=("api.anthropic.com", "platform.claude.com", *hosts_in_variables(own, _VARIABLES)),
            secrets=_VARIABLES,
            homes=(HOME,),
            proxies=tuple((name, value) for name, value in own.items() if name.lower().endswith("_proxy")),
        )
    )


def _cloud(env: Mapping[str, str]) -> Grant:
    """Where the model is a cloud's, the login is that cloud's too."""

    def uses(name: str) -> bool:
        return env.get(f"CLAUDE_CODE_USE_{name}", "").lower() not in ("", "0", "false")

    if uses("BEDROCK"):
        region = env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION") or "us-east-1"
        services = ("bedrock-runtime", "bedrock", "sts", "oidc", "portal.sso")
        hosts = ("sts.amazonaws.com", *(f"{service}.{region}.amazonaws.com" for service in services))
        return Grant(paths=(Path.home() / ".aws",), hosts=hosts, secrets=("AWS_*",))
    if uses("VERTEX"):
        usual = Path.home() / ".config/gcloud/application_default_credentials.json"
        hosts = ("aiplatform.googleapis.com", "*-aiplatform.googleapis.com", "oauth2.googleapis.com")
        return Grant(
            paths=(Path(env.get("GOOGLE_APPLICATION_CREDENTIALS") or usual),), hosts=hosts, secrets=("GOOGLE_*",)
        )
    if uses("FOUNDRY"):
        return Grant(hosts=("*.services.ai.azure.com", "login.microsoftonline.com"), secrets=("AZURE_*",))
    return Grant()
